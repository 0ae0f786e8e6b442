"""Make a child of this agent by editing its source: the heuristic, and at times the improver.

The improver is this file, `edits.py` and `drafts.py`. A child inherits any edit to them, and makes
its own children with the result.
"""

import os
from collections.abc import Callable
from random import Random

import edits
from drafts import Choice, Draft, Expression, Function, size

SELF_EDIT_RATE = 0.1
CHAIN_RATE = 0.4
MAX_CHAIN = 3
MAX_SIZE = 80
EXAMPLES = 40
CLEANUPS = 1
TRIES = 30

ExpressionEdits = dict[Callable[[Expression], str], float]

HEURISTIC_EDITS: ExpressionEdits = {
    edits.branch: 5.0,
    edits.nudge: 4.0,
    edits.graft: 2.0,
    edits.tilt: 2.0,
    edits.recondition: 1.5,
    edits.prune: 0.7,
    edits.substitute: 0.6,
    edits.swap_operator: 0.3,
    edits.freeze: 0.2,
}
CLEANUP_EDITS: ExpressionEdits = {edits.prune: 4.0, edits.freeze: 1.0}
SELF_EDITS: dict[Callable[[Draft], str], float] = {
    edits.nudge: 30.0,
    edits.swap_operator: 1.0,
    edits.prune: 1.0,
}
OWN_FILES = {"improver.py": 5.0, "edits.py": 5.0, "drafts.py": 0.5}


def improve(
    files: dict[str, str], sample: Callable[[Random], Choice], rng: Random
) -> dict[str, str]:
    """Return the files that differ in a child.

    An edit to the improver earns no score of its own, so it travels with an edit to the heuristic:
    a child that differed only in its improver would look like a copy of its parent.
    """
    choices = [sample(rng) for _ in range(EXAMPLES)]
    changes = {"heuristic.py": edit_function(Function(files["heuristic.py"], choices), rng)}
    if rng.random() < SELF_EDIT_RATE:
        (name,) = rng.choices(list(OWN_FILES), list(OWN_FILES.values()))
        (edit,) = rng.choices(list(SELF_EDITS), list(SELF_EDITS.values()))
        changes[name] = attempt(lambda: edit(Draft(files[name], rng)), files[name])
    return changes


def edit_function(function: Function, rng: Random) -> str:
    """Drop dead code from a function, then edit it until some example is decided differently."""
    before = function.decisions(function.expression)
    draft = Expression(function.expression, function, rng)
    for _ in range(CLEANUPS):
        text = edit_once(draft, CLEANUP_EDITS)
        if text != draft.text and function.decisions(text) == before:
            draft = Expression(text, function, rng)
    for _ in range(TRIES):
        text = edit_once(draft, HEURISTIC_EDITS)
        for _ in range(MAX_CHAIN):
            if rng.random() >= CHAIN_RATE or size(text) > MAX_SIZE:
                break
            text = edit_once(Expression(text, function, rng), HEURISTIC_EDITS)
        worth_trying = text != draft.text and size(text) <= MAX_SIZE
        if worth_trying and function.decisions(text) not in ([], before):
            return function.source(text)
    return function.source(draft.text)


def edit_once(draft: Expression, weights: ExpressionEdits) -> str:
    """Apply one edit, drawn by weight."""
    (edit,) = draft.rng.choices(list(weights), list(weights.values()))
    return attempt(lambda: edit(draft), draft.text)


def attempt(edit: Callable[[], str], unchanged: str) -> str:
    """Run an edit, which may find nothing to act on, or meet a division by zero."""
    try:
        return edit()
    except (IndexError, ArithmeticError):
        return unchanged


def read(path: str) -> str:
    """Return a file's text."""
    with open(path, encoding="utf-8") as file:
        return file.read()


def main() -> None:
    """Rewrite the child in `state/`."""
    files = {name: read(f"state/{name}") for name in ("heuristic.py", *OWN_FILES)}
    context: dict[str, Callable[[Random], Choice]] = {}
    exec(read("context/choices.py"), context)
    rng = Random(int(os.environ["DGM_SEED"]))
    for name, text in improve(files, context["sample"], rng).items():
        with open(f"state/{name}", "w", encoding="utf-8") as file:
            file.write(text)


if __name__ == "__main__":
    main()
