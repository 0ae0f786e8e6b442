"""Resolves a scope in prose, such as "the template parser", to files."""

from __future__ import annotations

import re

from dgm.errors import InputError
from dgm.execution.local import local_runner
from dgm.problems.problem import Problem
from dgm.runs.preparing.consult import consult


def resolve_scope(problem: Problem) -> list[str]:
    """The files that the agent or model names, of those that are not excluded."""
    described, seed = problem.described_scope, problem.seed()
    fix = "List paths or globs, as in `scope: src/parser.py, lib/`"
    if problem.settings.mutator.kind not in ("command", "preset", "model", "mix"):
        raise InputError(
            f"the scope {described!r} names no files. {fix}, or have it resolved by `-a COMMAND` "
            "or `--model NAME`."
        )
    task = (
        f"Which source files of this project make up the following?\n\n{described}\n\n"
        "Change nothing. Reply with their paths, one on each line, and name no other file."
    )
    with local_runner(problem) as runner:
        text = consult(runner, seed, task).text
    lines = [re.sub(r"^\s*(?:[-*]|\d+\.)\s", "", line) for line in text.splitlines()]
    words = [*lines, *(re.split(r"[`*\s,:]+", line.strip("`* "))[0] for line in lines)]
    named = {word.strip("`* ").removeprefix("./") for word in words}
    paths = [path for path, _ in seed.files() if path in named and problem.scope.is_mutable(path)]
    if not paths:
        raise InputError(f"no file was named for the scope {described!r}. {fix}.")
    return paths
