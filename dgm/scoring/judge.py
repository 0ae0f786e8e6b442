"""Takes a variant of a problem through the gate and the scorer, in sandboxes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from archive.records import Failure, Purpose
from archive.tree import Tree
from dgm.engine.jobs import EvaluationJob, Judge, Verdict
from dgm.problems.problem import Problem
from dgm.scoring.gate import admit
from dgm.scoring.results import guarded
from dgm.scoring.trial import trying
from dgm.scoring.version import ScorerVersion
from dgm.workspaces.boxes import Boxes

Check = Callable[[EvaluationJob], Failure | None]


class VersionedJudge(Judge, Protocol):
    """A judge of a problem, whose scorer is files that may change between sittings."""

    version: ScorerVersion

    def admit(self, job: EvaluationJob) -> Failure | None:
        """The gate alone, as far as the smoke test."""


class SandboxedJudge:
    """`costly_checks` end the gate, and are made once for each content."""

    def __init__(self, problem: Problem, boxes: Boxes, costly_checks: list[Check]) -> None:
        self._problem, self._boxes, self._costly_checks = problem, boxes, costly_checks
        self.version = ScorerVersion(problem.scorer.sources, problem.scorer.terms)
        self.fingerprint = self.version.fingerprint
        self.has_holdout = problem.scorer.has_holdout

    def evaluate(self, job: EvaluationJob) -> Verdict:
        with trying(self._problem, self._boxes, job) as trial:
            outcome = admit(trial) or self._check(job) or self._problem.scorer.score(trial)
        self.version.check()
        return Verdict(guarded(outcome, job.purpose, self._problem.settings), str(trial.log))

    def admit(self, job: EvaluationJob) -> Failure | None:
        with trying(self._problem, self._boxes, job) as trial:
            return admit(trial)

    def score_unchecked(self, tree: Tree, seed: int) -> Verdict:
        """Skip the gate, to learn whether the scorer looks at the variant at all."""
        job = EvaluationJob(0, tree, tree, Purpose.SEARCH, 0, seed)
        with trying(self._problem, self._boxes, job) as trial:
            return Verdict(trial.build() or self._problem.scorer.score(trial), str(trial.log))

    def _check(self, job: EvaluationJob) -> Failure | None:
        if (job.purpose, job.repeat) != (Purpose.SEARCH, 0):
            return None
        return next(filter(None, (check(job) for check in self._costly_checks)), None)
