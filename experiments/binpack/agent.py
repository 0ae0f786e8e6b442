"""The bundled bin-packing agent as in-process functions, for studies with `dgm.evolve`.

    dgm.evolve(**agent.problem(), attempts=5000, seed=0)

Each child is made by its parent's own improver source, as in the sandboxed example, and the scores
are the example scorer's. Nothing is isolated. For speed the heuristic is evaluated on arrays and
the packing loop runs in C, so this module needs a C compiler named `cc`.
"""

import ast
import builtins
import ctypes
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache, reduce
from itertools import starmap
from pathlib import Path
from random import Random
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Files = Mapping[str, str]

EXAMPLE = Path(__file__).parents[2] / "dgm" / "examples" / "binpack"
GATE_SEEDS = range(3)
WIDTH = 128

UFUNCS: dict[object, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.LtE: np.less_equal,
    ast.GtE: np.greater_equal,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.absolute,
}

PACKER = """
/* rank[item][room] is higher for a more wanted room, and 0 where the item does not fit.
   Instances advance in step so that the processor can overlap them. */
void pack(const unsigned char rank[][128], const unsigned char room_at[][128],
          const unsigned char *items, int length, int instances, int bins[][128]) {
    unsigned char on_offer[instances][128];
    for (int i = 0; i < instances; i++) {
        for (int room = 0; room < 128; room++) on_offer[i][room] = room == 100 ? 255 : 0;
        bins[i][100] = length + 1;
    }
    while (length--)
        for (int i = 0; i < instances; i++) {
            unsigned char item = *items++, best = 0;
            for (int room = 0; room < 128; room++) {
                unsigned char offered = rank[item][room] & on_offer[i][room];
                best = offered > best ? offered : best;
            }
            int room = room_at[item][best];
            on_offer[i][room] = --bins[i][room] ? 255 : 0;
            on_offer[i][room - item] = 255;
            bins[i][room - item]++;
        }
}
"""


@lru_cache(maxsize=512)
def compiled(source: str) -> CodeType:
    """Compile a file, once for all the variants that inherit it."""
    return compile(source, "<variant>", "exec")


def load(source: str, siblings: Files | None = None) -> ModuleType:
    """Run source code as a module. Imports look among `siblings` first, as a script's would."""

    def importer(name: str, *arguments: Any) -> ModuleType:
        if siblings and f"{name}.py" in siblings:
            return load(siblings[f"{name}.py"], siblings)
        return __import__(name, *arguments)

    module = ModuleType("variant")
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": importer}
    exec(compiled(source), vars(module))
    return module


files = {path.name: path.read_text() for path in sorted((EXAMPLE / "state").glob("*.py"))}
scorer = load((EXAMPLE / "scoring" / "score.py").read_text())
choices = load((EXAMPLE / "context" / "choices.py").read_text())
ARGUMENTS = dict(zip(("item", "room"), np.array(scorer.CALLS, float).T.copy(), strict=True))


def problem(*, frozen: bool = False) -> dict[str, Any]:
    """Return the arguments of `dgm.evolve`. If frozen, the seed's improver makes every child."""
    return {
        "files": files,
        "mutate": mutate_frozen if frozen else mutate,
        "gate": gate,
        "score": score,
        "holdout": holdout,
        "direction": "minimize",
    }


def mutate(parent: Files, rng: np.random.Generator) -> dict[str, str]:
    """Let the parent's own improver make a child."""
    return make_child(parent, int(rng.integers(2**63)))


def mutate_frozen(parent: Files, rng: np.random.Generator) -> dict[str, str]:
    """Make a child, and drop any edit to its improver."""
    return {**files, "heuristic.py": mutate(parent, rng)["heuristic.py"]}


def make_child(parent: Files, seed: int) -> dict[str, str]:
    """Return what `state/improver.py` leaves in `state/` when `DGM_SEED` is `seed`."""
    improver = load(parent["improver.py"], siblings=parent)
    return {**parent, **improver.improve(dict(parent), choices.sample, Random(seed))}


def gate(child: Files) -> bool:
    """Tell whether a child's improver can still make a changed child that compiles.

    It is tried on the seed's heuristic, so that one trial serves all who inherit that improver.
    """
    return is_fertile(frozenset({**child, "heuristic.py": files["heuristic.py"]}.items()))


@lru_cache(maxsize=512)
def is_fertile(parent: frozenset[tuple[str, str]]) -> bool:
    """Give a variant a few tries at making a child."""
    for seed in GATE_SEEDS:
        with suppress(Exception):  # an edited improver can fail in any way
            changes = make_child(dict(parent), seed).items() - parent
            if [compiled(text) for _, text in changes]:
                return True
    return False


def score(variant: Files) -> dict[str, object]:
    """Score on the training instances."""
    return evaluate(variant, scorer.TRAINING_SEEDS)


def holdout(variant: Files) -> dict[str, object]:
    """Score on the held-out instances."""
    return evaluate(variant, scorer.HOLDOUT_SEEDS)


def evaluate(variant: Files, seeds: range) -> dict[str, object]:
    """Return the example scorer's result, with `excess` under the name `score`."""
    items, bound = instances(seeds)
    result: dict[str, object] = scorer.report(pack(items, table(variant["heuristic.py"])), bound)
    return {"score": result.pop("excess"), **result}


def table(heuristic: str) -> NDArray[np.float64]:
    """Return the priority for each of the scorer's calls, on whole arrays where that works."""
    with suppress(FloatingPointError, NotImplementedError), np.errstate(all="raise"):
        match ast.parse(heuristic).body:
            case [ast.FunctionDef(body=[ast.Expr(), ast.Return(ast.expr() as expression)])]:
                return np.broadcast_to(on_arrays(expression), len(scorer.CALLS))
    return np.array(scorer.checked(list(starmap(load(heuristic).priority, scorer.CALLS))), float)


def on_arrays(node: ast.expr) -> NDArray[np.float64]:
    """Evaluate an expression of `item` and `room` for all calls at once."""
    match node:
        case ast.Name(name) if name in ARGUMENTS:
            return ARGUMENTS[name]
        case ast.Constant(int() | float() as value) if np.isfinite(value):
            return np.array(value, float)
        case ast.UnaryOp(ast.USub(), operand):
            return np.asarray(-on_arrays(operand))
        case ast.IfExp(test, body, orelse):
            return np.where(on_arrays(test), on_arrays(body), on_arrays(orelse))
        case ast.BoolOp(op, values):
            arrays = map(on_arrays, values)
            if isinstance(op, ast.And):
                return reduce(lambda left, right: np.where(left, right, left), arrays)
            return reduce(lambda left, right: np.where(left, left, right), arrays)
        case ast.BinOp(left, kind, right) | ast.Compare(left, [kind], [right]):
            if ufunc := UFUNCS.get(type(kind)):
                return np.asarray(ufunc(on_arrays(left), on_arrays(right)), float)
        case ast.Call(ast.Name(name), arguments):
            if (ufunc := UFUNCS.get(name)) and len(arguments) == ufunc.nin:
                return np.asarray(ufunc(*map(on_arrays, arguments)), float)
    raise NotImplementedError(ast.unparse(node))


@cache
def instances(seeds: range) -> tuple[NDArray[np.uint8], int]:
    """Return the instances, one to a column, and the sum of their lower bounds."""
    drawn = [scorer.instance(seed) for seed in seeds]
    return np.array(drawn, np.uint8).T.copy(), sum(map(scorer.lower_bound, drawn))


def pack(items: NDArray[np.uint8], priorities: NDArray[np.float64]) -> list[int]:
    """Pack every instance, and count the bins used by the room left in them."""
    capacity = scorer.CAPACITY
    fits = np.triu(np.ones((capacity + 1, WIDTH), bool))
    fits[0] = fits[:, capacity + 1 :] = False
    cost = np.full(fits.shape, np.inf)
    cost[fits] = -priorities
    room_at = np.argsort(cost, kind="stable")[:, ::-1].astype(np.uint8)
    rank = np.empty_like(room_at)
    np.put_along_axis(rank, room_at, np.arange(WIDTH, dtype=np.uint8), axis=1)
    rank[~fits] = 0
    bins = np.zeros((items.shape[1], WIDTH), np.intc)
    packer().pack(rank.ctypes, room_at.ctypes, items.ctypes, *items.shape, bins.ctypes)
    return [int(count) for count in bins.sum(axis=0)[:capacity]]


@cache
def packer() -> ctypes.CDLL:
    """Compile and load the packing loop."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/pack.so"
        command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=PACKER, text=True, check=True)
        return ctypes.CDLL(library)
