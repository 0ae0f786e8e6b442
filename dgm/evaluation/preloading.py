"""Chooses what a warm interpreter imports once, so that no evaluation has to."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path

from dgm.problems.problem import Problem
from dgm.problems.scripts import MAX_BYTES, MAX_FILES
from viability.faults import Unavailable
from viability.sandbox import Policy
from viability.sandboxes import toolchain
from viability.sandboxes.fork_server import Starter, starter

HARNESS = Path(__file__).with_name("box") / "dgm_harness.py"
PACKAGES = ("mpmath", "networkx", "numpy", "pandas", "scipy", "sklearn", "sympy")
"""They are slow to import, and keep nothing that a fork would spoil."""
STANDARD = (
    *("ast", "bisect", "collections", "dataclasses", "decimal", "fractions", "functools", "heapq"),
    *("itertools", "json", "math", "pathlib", "random", "re", "statistics", "subprocess", "typing"),
)

_IMPORT = re.compile(r"(?m)^[ \t]*+(?:from ([\w.]+) )?import +\(?([\w., ]+)")
_SETS_A_VARIABLE = re.compile(r"environ(\[[^\]]*\] *=[^=]|\.(setdefault|update))|putenv")


def starter_for(problem: Problem, policy: Policy, stage: Path) -> AbstractContextManager[Starter]:
    if policy.image or problem.settings.sandbox.backend not in ("auto", "bwrap"):
        return nullcontext(Starter())
    try:
        env = toolchain.environment(policy, "/tmp")
    except Unavailable:  # The choice of a sandbox will say why.
        return nullcontext(Starter())
    names = imports_of(problem)
    small = [str(HARNESS), *(name for name in names if name in STANDARD)]
    if problem.scorer.refereed:
        small += ["json", "threading"]
    large = [name for name in names if name.partition(".")[0] in PACKAGES]
    return starter(toolchain.python_of(policy), env, small, large, stage)


def imports_of(problem: Problem) -> list[str]:
    """Of the scorer and the seed. Code that sets a variable may need that to come first."""
    files = islice(problem.seed().files(), MAX_FILES) if problem.scorer.module else ()
    texts = [f.text for path, f in files if path.endswith(".py") and len(f.data) < MAX_BYTES]
    texts += [text for name, text in problem.scripts.items() if name.endswith(".py")]
    if not problem.scorer.module or any(map(_SETS_A_VARIABLE.search, texts)):
        return []
    names: list[str] = []
    for package, listed in (found for text in texts for found in _IMPORT.findall(text)):
        words = [entry.split()[0] for entry in listed.split(",") if entry.strip()]
        names += [package, *(f"{package}.{word}" for word in words)] if package else words
    return list(dict.fromkeys(names))
