"""Takes a variant of a problem through the gate and the scorer, in sandboxes."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from archive.records import Failure, Purpose, Result
from dgm.engine.jobs import NO_JOB, PASSED, TrialJob, Verdict
from dgm.engine.trials import explain_seed
from dgm.errors import InputError
from dgm.evaluation.audit.auditor import Auditor
from dgm.evaluation.audit.source import has_new_code
from dgm.evaluation.gate import FileGate, guarded
from dgm.evaluation.masking import masked_outcome, masked_verdict
from dgm.evaluation.sameness import SameOutput
from dgm.evaluation.scoring import SandboxedScoring
from dgm.evaluation.variant_box import VariantBox, open_variant_box
from dgm.problems.problem import Problem, gate_commands
from dgm.problems.results import read_trial
from dgm.problems.scorer import Tasks
from dgm.workspaces.boxes import Boxes
from dgm.workspaces.builds import Builds
from dgm.workspaces.caches import Caches, caches_of
from dgm.workspaces.imprints import survey
from viability.disturbances import awake

if TYPE_CHECKING:
    from dgm.evaluation.suites import Suite

GateCheck = Callable[[TrialJob], Failure | None]

RECENT = 3
"""Builds are kept for this many recent variants, and for one more with each worker."""
ROOM = 3
"""The kept builds may take as much disk space as this many boxes."""

_PARSE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"

log = logging.getLogger("dgm")


class SandboxedEvaluator:
    """Evaluates a problem's variants. `costly_checks` end the gate, once for each variant.

    The gate's commands run once for each variant too, for as long as what they built is kept.
    """

    def __init__(
        self, problem: Problem, boxes: Boxes, costly_checks: list[GateCheck], suite: Suite | None
    ) -> None:
        self._problem, self._costly_checks, self._suite = problem, costly_checks, suite
        self._files, self._cold, self._warming = FileGate.of(problem), boxes, Lock()
        self._warm: Boxes | None = None
        same = problem.settings.gate.same
        self._same = SameOutput(same) if same else None
        self._builds = _builds_for(problem, boxes)
        self._grading_suite = None if problem.scorer.module else suite
        """The suite, if it grades. It adds advice itself, and none to a failure of its grading."""
        is_audited = problem.settings.gate.audit and not problem.scorer.refereed
        self.auditor = Auditor(problem, self.warm_up) if is_audited else None

    def evaluate(self, job: TrialJob, gated: bool = True) -> Verdict:
        """Gate, score and audit a variant. `dgm validate` skips the gate to test the scorer."""
        verdict = self._scored(job, gated)
        if self.auditor and self._needs_audit(job, verdict):
            began, failure = awake(), self.auditor.audit(job)
            if failure:  # What it printed may hold what it should not have read.
                verdict = replace(verdict, outcome=failure, trace="", kept=None)
            verdict = replace(verdict, audit_seconds=awake() - began)
        return masked_verdict(job, verdict, self._problem.mask)

    def _needs_audit(self, job: TrialJob, verdict: Verdict) -> bool:
        """Audit a would-be best, or every variant that ran if it could reach held-out data.

        New code that keeps files is audited too, since it could hand its children an answer.
        """
        if job.bar is None or job.purpose is Purpose.GATE:
            return False
        if isinstance(outcome := verdict.outcome, Failure):
            return self._problem.mixes_held_out and outcome.stage not in ("scope", "safety")
        is_better = self._problem.settings.score.direction.better(outcome.score, job.bar)
        passes_on = bool(verdict.kept) and has_new_code(job.passed, job.tree)
        return is_better or passes_on or self._problem.mixes_held_out

    def _scored(self, job: TrialJob, gated: bool) -> Verdict:
        self._gate_apart(job)
        with self._open(job, self.warm_up()) as variant:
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
        if isinstance(outcome, Failure) and not (job.task and self._grading_suite):
            outcome = variant.advised(outcome)
        if isinstance(outcome, Result) and isinstance(variant.kept.left, Failure):
            outcome = variant.kept.left
        outcome = guarded(outcome, job.purpose, self._problem.settings) if gated else outcome
        if allowance := variant.boxes.allowance:
            cost = allowance.cost if cost is None else cost
            if allowance.cut_off:
                outcome = self._cut_off(job, outcome, allowance.cut_off)
        if self._suite and self._problem.settings.suite.reveal and job.task in self.tasks.teaching:
            outcome = _with_more(outcome, self._suite.revealed(job.task, variant))
        said, printed = f"{variant.log}{trace}", str(variant.trace)
        trace = trace if printed.strip() in trace else printed + trace
        return Verdict(
            outcome, said, tuple(scoring.warnings), cost, trace, kept=variant.kept.changed
        )

    def _trial(self, variant: VariantBox, scoring: SandboxedScoring) -> Any:
        """Return what the scorer's `trial` or the suite gives, or else a Failure."""
        task = variant.job.task
        if self._grading_suite:
            return self._grading_suite.trial(variant, task)
        return scoring.trial(self._suite.row(task) if self._suite else self.tasks[task])

    def _cut_off(self, job: TrialJob, outcome: Result | Failure, limit: str) -> Result | Failure:
        """Fail a trial that used up its allowance of calls, unless it earned credit on a task."""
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
            said = self._problem.mask(f"{listed.reason}\n{variant.log}".strip())
            raise InputError(f"the scorer cannot list its tasks: {said}")
        return Tasks.of(*listed)

    def admit(self, job: TrialJob) -> Failure | None:
        with self._open(job, self.warm_up()) as variant:
            return masked_outcome(self._admit(variant), self._problem.mask)

    def warm_up(self) -> Boxes:
        with self._warming:
            self._warm = self._warm or self._warmed()
        return self._warm

    @contextmanager
    def _open(self, job: TrialJob, boxes: Boxes) -> Iterator[VariantBox]:
        """Open a variant's box, which starts with what its gate built if that is still kept."""
        with open_variant_box(self._problem, boxes, job) as variant:
            if self._builds and not job.task:
                lent = self._builds.lent(job.tree.hash, _has_passed(job))
                variant.imprint = variant.holding(lent)
            yield variant

    def _gate_apart(self, job: TrialJob) -> None:
        """Before a held-out trial, make the variant's build in a box with no held-out files."""
        is_held_out = job.purpose is Purpose.HOLDOUT and self._problem.held_out
        if is_held_out and self._builds and job.tree.hash not in self._builds:
            self.admit(replace(job, purpose=Purpose.CONFIRM))

    def _warmed(self) -> Boxes:
        """Gate the seed first if it must fill caches, or give the output that children must match.

        The seed is then measured with warm caches, as its children are. The scorer fills them too,
        unless it is a referee, which could leave its tests there, or may call a model.
        """
        problem, boxes = self._problem, self._cold
        if not ((names := caches_of(problem)) or self._same):
            return boxes
        caches, seed = Caches(boxes.scratch.make(), names), problem.seed()
        if names:
            log.info("Building the seed once, to fill the caches.")
        filling = replace(boxes, caches=replace(caches, is_filling=True))
        with self._open(replace(NO_JOB, tree=seed, passed=seed), filling) as variant:
            if (failure := self._admit(variant)) and self._same:
                said = explain_seed(variant.advised(failure), str(variant.log))
                raise InputError(problem.mask(said))
            if names and not (failure or problem.scorer.refereed or boxes.gateway):
                problem.scorer.score(SandboxedScoring(variant))
        return boxes.warmed(caches) if names else boxes

    def _admit(self, variant: VariantBox) -> Failure | None:
        """Check the files, and then run the gate's commands, unless the box has their result."""
        job, parses_in_box = variant.job, partial(self._parses_in_box, variant)
        if variant.imprint and _has_passed(job):
            return None
        failure = self._files.inspect(job.tree, job.passed if job.attempt else None, parses_in_box)
        if failure or variant.imprint:
            return failure
        if not self._builds or job.purpose is Purpose.GATE or variant.held_out:
            return self._run_commands(variant)
        before = survey(variant.workspace)
        if not (failure := self._run_commands(variant)):
            variant.holding(self._builds.keeping(job.tree.hash, variant.workspace, before))
        return failure

    def _run_commands(self, variant: VariantBox) -> Failure | None:
        return (
            variant.build()
            or variant.require("smoke", "the smoke test", self._problem.settings.gate.smoke)
            or (self._same.check(variant) if self._same else None)
        )

    def _parses_in_box(self, variant: VariantBox, path: str) -> bool:
        """Whether the problem's own Python parses a file. It may be newer than ours."""
        policy = variant.boxes.policy
        if not (path.endswith(".py") and (policy.python or policy.image)):
            return False
        argv = [variant.workspace.box.python, "-I", "-c", _PARSE, f"./{self._problem.prefix}{path}"]
        return variant.require("compile", "Python", shlex.join(argv)) is None

    def _check(self, job: TrialJob) -> Failure | None:
        if _has_passed(job):
            return None
        return next(filter(None, (check(job) for check in self._costly_checks)), None)


def _with_more(outcome: Result | Failure, text: str) -> Result | Failure:
    if isinstance(outcome, Failure):
        return replace(outcome, reason=outcome.reason + text)
    return replace(outcome, feedback=(outcome.feedback + text).strip())


def _has_passed(job: TrialJob) -> bool:
    """Return whether a job is of a kind that is only given to a variant that passed the gate."""
    return job.purpose not in (Purpose.SEARCH, Purpose.GATE) or bool(job.repeat or job.rival)


def _builds_for(problem: Problem, boxes: Boxes) -> Builds | None:
    """Make the store of builds, unless the gate runs no command, or its time is being measured.

    The objective `seconds` is a whole trial's time, so all trials must then do the same work.
    """
    settings = problem.settings
    if not gate_commands(settings) or "seconds" in settings.score.objectives:
        return None
    most, room = RECENT + settings.search.workers, ROOM * settings.sandbox.disk
    return Builds(boxes.scratch, problem.seed().hash, most, room)
