"""The gate's checks of a variant's files, in order of cost."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from archive.records import Failure
from archive.tree import Tree
from dgm.problems.problem import Problem
from dgm.scoring.trial import Trial
from viability.checks import change_outside_blocks, escaping_link, forbidden_text, syntax_error

_PARSE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"


def inspect(
    problem: Problem,
    variant: Tree,
    parent: Tree | None,
    parses_anyway: Callable[[str], bool] = lambda path: False,
) -> Failure | None:
    """The checks that run none of the variant's code. The seed has no parent."""
    scope, changed = problem.scope, (parent or Tree()).diff(variant)
    if (
        reason := (parent and scope.trespass(changed))
        or escaping_link(variant.links)
        or scope.excess(*variant.extent)
    ):
        return Failure("scope", reason)
    files = {path: file for path, file in changed.items() if file and scope.is_mutable(path)}
    if parent and problem.has_blocks:
        for path, new in changed.items():
            if reason := change_outside_blocks(path, parent.get(path), new):
                return Failure("scope", reason)
    for path, file in files.items():
        reason = syntax_error(path, file)
        if reason and _must_parse(problem, path, parent) and not parses_anyway(path):
            return Failure("compile", reason)
    for path, file in files.items():
        if reason := forbidden_text(path, file, problem.settings.gate.forbid):
            return Failure("safety", reason)
    return None


def _must_parse(problem: Problem, path: str, parent: Tree | None) -> bool:
    """A project may hold fixtures, templates and JSON with comments, which never parsed."""
    if parent is None:
        return bool(problem.state) and path.endswith(".py")
    before = parent.get(path)
    return before is None or syntax_error(path, before) is None


def admit(trial: Trial) -> Failure | None:
    """Scope, syntax and safety, and then in the box the compile command and the smoke test."""
    problem, job = trial.problem, trial.job
    parent = job.passed if job.attempt else None
    return (
        inspect(problem, job.tree, parent, lambda path: _parses_in_box(trial, path))
        or trial.build()
        or trial.require("smoke", "the smoke test", problem.settings.gate.smoke)
    )


def _parses_in_box(trial: Trial, path: str) -> bool:
    """The problem's Python may be newer than ours."""
    policy = trial.boxes.policy
    if not (path.endswith(".py") and (policy.python or policy.image)):
        return False
    argv = [trial.bench.box.python, "-I", "-c", _PARSE, f"./{trial.problem.prefix}{path}"]
    return trial.require("compile", "Python", shlex.join(argv)) is None
