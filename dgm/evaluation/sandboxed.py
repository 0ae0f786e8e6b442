"""Takes a variant of a problem through the gate and the scorer, in sandboxes."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from archive.records import Failure, Purpose, Result
from dgm.engine.jobs import NO_JOB, PASSED, TrialJob, Verdict
from dgm.errors import InputError
from dgm.evaluation.gate import FileGate, guarded
from dgm.evaluation.scoring import SandboxedScoring
from dgm.evaluation.variant_box import VariantBox, open_variant_box
from dgm.problems.problem import Problem
from dgm.problems.results import read_trial
from dgm.problems.tasks import Tasks
from dgm.workspaces.boxes import Boxes
from dgm.workspaces.caches import Caches, caches_of

if TYPE_CHECKING:
    from dgm.evaluation.suites import Suite

GateCheck = Callable[[TrialJob], Failure | None]

_PARSE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"

log = logging.getLogger("dgm")


class SandboxedEvaluator:
    """`costly_checks` end the gate, and are made once for each content."""

    def __init__(
        self, problem: Problem, boxes: Boxes, costly_checks: list[GateCheck], suite: Suite | None
    ) -> None:
        self._problem, self._costly_checks, self._suite = problem, costly_checks, suite
        self._files, self._cold, self._warming = FileGate.of(problem), boxes, Lock()
        self._warm: Boxes | None = None

    def evaluate(self, job: TrialJob, gated: bool = True) -> Verdict:
        """Without the gate, it shows whether the scorer looks at the variant at all."""
        with self._open(job) as variant:
            scoring, trace, cost = SandboxedScoring(variant), "", None
            outcome: Result | Failure
            if job.task:
                outcome = self._trial(variant, scoring)
                if not isinstance(outcome, Failure):
                    outcome, trace, cost = read_trial(outcome, scoring.settings.name)
            elif failure := self._admit(variant) or self._check(job) if gated else variant.build():
                outcome = failure
            else:
                outcome = (
                    PASSED if job.purpose is Purpose.GATE else self._problem.scorer.score(scoring)
                )
        outcome = guarded(outcome, job.purpose, self._problem.settings) if gated else outcome
        if allowance := variant.boxes.allowance:
            cost = allowance.cost if cost is None else cost
            if allowance.cut_off:
                outcome = self._cut_off(job, outcome, allowance.cut_off)
        said, printed = f"{variant.log}{trace}", str(variant.trace)
        trace = trace if printed.strip() in trace else printed + trace
        return Verdict(outcome, said, tuple(scoring.warnings), cost, trace)

    def _trial(self, variant: VariantBox, scoring: SandboxedScoring) -> Any:
        """What the scorer's `trial` or the suite gives, or else a Failure."""
        task = variant.job.task
        if self._suite and not self._problem.scorer.module:
            return self._suite.trial(variant, task)
        return scoring.trial(self._suite.row(task) if self._suite else self.tasks[task])

    def _cut_off(self, job: TrialJob, outcome: Result | Failure, limit: str) -> Result | Failure:
        """A task keeps what it earned all the same. A score over many would only be too low."""
        said = f"the gateway cut it off: {limit}"
        if isinstance(outcome, Failure):
            return Failure("allowance", f"{said}\n{outcome.reason}")
        feedback = f"{said}\n{outcome.feedback}".strip()
        if job.task and self._problem.settings.score.direction.signed(outcome.score.value) > 0:
            return replace(outcome, feedback=feedback)
        return Failure("allowance", feedback)

    @cached_property
    def tasks(self) -> Tasks:
        with open_variant_box(self._problem, self._cold, NO_JOB) as variant:
            if self._suite:
                return self._suite.ready(variant)
            listed = SandboxedScoring(variant).list_tasks()
        if isinstance(listed, Failure):
            raise InputError(
                f"the scorer cannot list its tasks: {listed.reason}\n{variant.log}".strip()
            )
        return Tasks.of(*listed)

    def admit(self, job: TrialJob) -> Failure | None:
        with self._open(job) as variant:
            return self._admit(variant)

    def warm_up(self) -> Boxes:
        with self._warming:
            self._warm = self._warm or self._warmed()
        return self._warm

    def _open(self, job: TrialJob) -> AbstractContextManager[VariantBox]:
        return open_variant_box(self._problem, self.warm_up(), job)

    def _warmed(self) -> Boxes:
        """The seed builds once beforehand, so that it is then measured as its children are.

        A referee could leave its tests in a cache, and a model costs money, so then only the gate
        runs.
        """
        problem, boxes = self._problem, self._cold
        if not (names := caches_of(problem)):
            return boxes
        caches, seed = Caches(boxes.scratch.make(), names), problem.seed()
        log.info("Building the seed once, to fill the caches.")
        filling = replace(boxes, caches=replace(caches, is_filling=True))
        with open_variant_box(problem, filling, replace(NO_JOB, tree=seed, passed=seed)) as variant:
            if not (self._admit(variant) or problem.scorer.refereed or boxes.gateway):
                problem.scorer.score(SandboxedScoring(variant))
        return boxes.warmed(caches)

    def _admit(self, variant: VariantBox) -> Failure | None:
        """The files, and then in the box the compile command and the smoke test."""
        job, parses_in_box = variant.job, partial(self._parses_in_box, variant)
        return (
            self._files.inspect(job.tree, job.passed if job.attempt else None, parses_in_box)
            or variant.build()
            or variant.require("smoke", "the smoke test", self._problem.settings.gate.smoke)
        )

    def _parses_in_box(self, variant: VariantBox, path: str) -> bool:
        """The problem's Python may be newer than ours."""
        policy = variant.boxes.policy
        if not (path.endswith(".py") and (policy.python or policy.image)):
            return False
        argv = [variant.workspace.box.python, "-I", "-c", _PARSE, f"./{self._problem.prefix}{path}"]
        return variant.require("compile", "Python", shlex.join(argv)) is None

    def _check(self, job: TrialJob) -> Failure | None:
        if job.purpose not in (Purpose.SEARCH, Purpose.GATE) or job.repeat or job.rival:
            return None
        return next(filter(None, (check(job) for check in self._costly_checks)), None)
