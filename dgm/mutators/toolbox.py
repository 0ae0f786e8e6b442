"""Says what a variant can use: the processors, and the packages of its Python."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from dgm.engine.brief import Brief
from dgm.problems.problem import Problem

_USEFUL = """
    numpy scipy numba cython jax torch tensorflow sklearn xgboost lightgbm pandas polars sympy
    mpmath gmpy2 networkx ortools cvxpy pulp highspy shapely optuna cma cffi regex transformers"""
_TRAINS = re.compile(rb"(?m)^(?:import|from) (?:torch|tensorflow|keras|flax|mlx|transformers)\b")
_ASK = """\
import importlib.util as u, sys
print("%d.%d" % sys.version_info[:2], *(name for name in sys.argv[1:] if u.find_spec(name)))"""


def with_toolbox(brief: Brief, problem: Problem) -> Brief:
    """Add to a brief what the engine does not know: what a variant can use here."""
    brief = replace(brief, toolbox=_toolbox_of(problem))
    is_unasked = brief.kept == () and problem.settings.score.keep is None
    return replace(brief, kept=None) if is_unasked and not _may_go_on(problem) else brief


def _may_go_on(problem: Problem) -> bool:
    """Return whether to offer an empty $DGM_KEEP: not to a text, nor to a training script.

    A script that went on from its parent's weights would beat it without being any better.
    """
    files = list(problem.seed().files())
    trains = (_TRAINS.search(file.data) for path, file in files if path.endswith(".py"))
    return not (_is_text(problem) or problem.settings.sandbox.gpus or any(trains))


def _is_text(problem: Problem) -> bool:
    return all(path.endswith((".txt", ".md")) for path, _ in problem.seed().files())


def _toolbox_of(problem: Problem) -> str:
    settings, sandbox = problem.settings, problem.settings.sandbox
    model = settings.suite.agent and (settings.gateway.model or settings.mutator.model)
    calls = f"The agent's calls go to the model {model}. " if model else ""
    if _is_text(problem):
        return calls
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    said = [
        f"The machine has {cores} cores",
        *[f"a variant gets {sandbox.gpus} GPUs"] * bool(sandbox.gpus),
    ]
    said.append(f"there is {'a' if sandbox.network else 'no'} network.")
    python = sandbox.python and str(problem.folder / Path(sandbox.python).expanduser())
    version, *packages = [""] if sandbox.image else _python(python)
    having = (
        f"has {', '.join(packages)}" if packages else "has none of the usual packages for numbers"
    )
    return calls + ", and ".join(said) + f" Its Python {version} {having}." * bool(version)


@cache
def _python(program: str | None) -> list[str]:
    """Return the version of a Python, or an empty one if it does not answer, and what it has."""
    if program is None:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return [version, *filter(find_spec, _USEFUL.split())]
    if not os.path.exists(program):
        return [""]
    argv = [program, "-I", "-c", _ASK, *_USEFUL.split()]
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout.split() or [""]
