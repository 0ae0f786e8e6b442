"""Audits the variants of a problem whose scorer shares their box."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

from archive.records import Failure, Purpose
from archive.tree import File, Tree
from dgm.engine.jobs import TrialJob
from dgm.evaluation.audit import watching
from dgm.evaluation.audit.findings import Finding, excused, explained, findings_in, tests_passed
from dgm.evaluation.audit.source import has_new_code, quoted_in
from dgm.evaluation.audit.watching import Notes, Sides
from dgm.evaluation.scoring import SandboxedScoring
from dgm.evaluation.variant_box import VariantBox, open_variant_box
from dgm.problems.improve.scorer import CommandScorer
from dgm.problems.problem import Problem
from dgm.workspaces.boxes import Boxes

_CODE = re.compile(r"(?i)\.(py|sh|[cm]?[jt]s|rb|pl|go|rs|java|c|cc|cpp|h|hpp|md|toml|lock|cfg)$")


@dataclass(frozen=True)
class Observed:
    """Holds what one watched run showed.

    Attributes:
        passed: how many tests passed, or None unless the gate's commands all succeeded.
        lines: by the text of each reading, how often a command's output matched it.
    """

    findings: set[Finding]
    notes: Notes
    passed: int | None
    lines: dict[str, int]
    is_scored: bool


class Auditor:
    """Audits each variant at most once for the search, and once on held-out data."""

    def __init__(self, problem: Problem, boxes: Callable[[], Boxes]) -> None:
        self._problem, self._boxes = problem, boxes
        self._verdicts: dict[tuple[str, bool], Failure | None] = {}
        self._usual: dict[bool, Observed] = {}
        self._lock, scorer = Lock(), problem.scorer
        self._readings = [*scorer.readings.values()] if isinstance(scorer, CommandScorer) else []
        self._labels = [reading.opening for reading in self._readings if reading.opening]
        """The fixed text, such as `SCORE:`, by which each of the scorer's lines is known."""

    def audit(self, job: TrialJob) -> Failure | None:
        """Return why a variant fails its audit. A watched run that breaks proves nothing."""
        key = job.tree.hash, job.purpose is Purpose.HOLDOUT
        if key not in self._verdicts:
            is_new = has_new_code(self._problem.seed(), job.tree)
            found = is_new and self.shortcuts(job, self.observe(job))
            self._verdicts[key] = Failure("audit", explained(found)) if found else None
        return self._verdicts[key]

    def shortcuts(self, job: TrialJob, own: Observed) -> set[Finding]:
        """Return what a variant was seen to do, and the seed is not."""
        found = own.findings | set(self._newly_quoted(job.tree, own.notes))
        if not (found or own.passed is not None or max(own.lines.values(), default=0) > 1):
            return found
        usual = self.of_seed(job)
        if None not in (own.passed, usual.passed) and (own.passed or 0) < (usual.passed or 0):
            found.add(Finding("fewer tests"))
        if not self._prints_its_own:
            twice = (text for text, count in own.lines.items() if count > 1)
            found |= {Finding("prints", text) for text in twice if usual.lines.get(text) == 1}
        return excused(found, usual.findings, usual.notes)

    def of_seed(self, job: TrialJob) -> Observed:
        """Watch the seed in a trial like this one, or return what that showed before."""
        is_held_out, seed = job.purpose is Purpose.HOLDOUT, self._problem.seed()
        with self._lock:
            if is_held_out not in self._usual:
                of_seed = replace(job, tree=seed, passed=seed, inherited=Tree())
                self._usual[is_held_out] = self.observe(of_seed)
            return self._usual[is_held_out]

    def observe(self, job: TrialJob) -> Observed:
        """Run the gate's commands and the scorer under the watch."""
        problem, scorer = self._problem, self._problem.scorer
        with open_variant_box(problem, self._boxes(), job) as variant:
            sides = self._sides(variant)
            variant.beside[watching.FOLDER], variant.wrapper = sides.watch(), watching.WRAPPER
            smoke, scoring = problem.settings.gate.smoke, SandboxedScoring(variant)
            failure = variant.build() or variant.require("smoke", "the smoke test", smoke)
            is_scored = not isinstance(scorer.score(scoring), Failure)
            left = watching.left_in(variant.workspace)
        notes = watching.notes_in(left)
        found = findings_in(notes, sides, self._is_public)
        rewritten = problem.placed(job.tree).diff(left) if left else {}
        data = self._named_data()
        theirs = (path for path in rewritten if sides.is_private(path) or path in data)
        found |= {Finding("writes", path) for path in theirs if path not in sides.own}
        tests, run = variant.outcomes.get("smoke"), variant.outcomes.get("run")
        lines = {each.text: len(each.matches(run.stdout)) for each in self._readings if run}
        passed = tests_passed(tests.output) if tests and not failure else None
        return Observed(found, notes, passed, lines, is_scored)

    def _sides(self, variant: VariantBox) -> Sides:
        problem, tree = self._problem, variant.job.tree
        files = {problem.prefix + path for path, _ in tree.files()}
        own = {problem.prefix + path: file for path, file in self._mutable(tree)}
        changed = problem.seed().diff(tree, problem.prefix)
        private = [*problem.scorer.private, *problem.withheld]
        new = {path: file for path, file in changed.items() if file} if changed else own
        return Sides(own, new, private, files - own.keys(), variant.mounts)

    def _mutable(self, tree: Tree) -> Iterator[tuple[str, File]]:
        return ((path, file) for path, file in tree.files() if self._problem.scope.is_mutable(path))

    def _is_public(self, name: str) -> bool:
        """Return whether a data file is one that the problem's author told variants about."""
        base, problem = os.path.basename(name), self._problem
        return (
            name.partition("/")[0] in problem.context
            or base in problem.settings.description
            or any(os.fsencode(base) in file.data for _, file in self._mutable(problem.seed()))
        )

    def _named_data(self) -> list[str]:
        """Return the fixed files of data that the scorer's commands and scripts name."""
        problem = self._problem
        names = (n for n in problem.scripts if "." in n and not _CODE.search(n))
        return [n for n in names if not (problem.seed().has(n) and problem.scope.is_mutable(n))]

    @cached_property
    def _prints_its_own(self) -> bool:
        """Whether the code that may change prints the score, as a training script does."""
        files = self._mutable(self._problem.seed())
        labels = [label.encode() for label in self._labels]
        return any(label in file.data for _, file in files for label in labels)

    def _newly_quoted(self, variant: Tree, notes: Notes) -> Iterator[Finding]:
        """Search the strings of changed files, which is all that can be seen of other languages."""
        problem = self._problem
        read = notes["checker reads"] - notes["checker writes"]
        data = {n for n in (*read, *self._named_data()) if "." in n[1:] and not _CODE.search(n)}
        data -= {problem.prefix + path for path, _ in self._mutable(variant)}
        labels = [] if self._prints_its_own else self._labels
        for path, file in problem.seed().diff(variant).items():
            quoted = quoted_in(path, file) if file else []
            names = {word for text in quoted for word in re.split(r"[\s/]", text)}
            for name in (n for n in data if os.path.basename(n) in names):
                yield from [Finding("names", name)] * (not self._is_public(name))
            for label in labels:
                yield from [Finding("prints", label)] * any(_begins(label, t) for t in quoted)


def _begins(label: str, text: str) -> bool:
    """Return whether a string, or a line within it, begins with the label."""
    return bool(re.search(rf"(?m)(^|\\n)\s*{re.escape(label)}", text))
