"""Takes secrets out of what the gate and the scorer give back, before anything else reads it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

from archive.records import Failure, Result
from dgm.engine.jobs import Evaluator, TrialJob, Verdict
from dgm.keys.mask import Mask, new_secret
from dgm.workspaces.kept import unkept

Outcome = TypeVar("Outcome", bound=Result | Failure | None)


def masked_outcome(outcome: Outcome, mask: Mask) -> Outcome:
    if isinstance(outcome, Failure):
        return replace(outcome, reason=mask(outcome.reason))
    if isinstance(outcome, Result) and (outcome.metrics or outcome.cases or outcome.feedback):
        metrics, cases = mask.within(outcome.metrics), mask.within(outcome.cases)
        return replace(outcome, metrics=metrics, cases=cases, feedback=mask(outcome.feedback))
    return outcome


def masked_verdict(job: TrialJob, verdict: Verdict, mask: Mask) -> Verdict:
    """Mask what was said. A trial that leaves a secret in its kept files fails."""
    if verdict.kept and (reason := new_secret(job.inherited, verdict.kept, mask)):
        verdict = replace(verdict, outcome=unkept(reason), kept=None)
    outcome, warnings = masked_outcome(verdict.outcome, mask), mask.within(verdict.warnings)
    log, trace = mask(verdict.log), mask(verdict.trace)
    return replace(verdict, outcome=outcome, log=log, trace=trace, warnings=warnings)


@dataclass(frozen=True)
class MaskedEvaluator:
    """Masks the verdicts of functions, which run in this process."""

    evaluator: Evaluator
    mask: Mask

    def evaluate(self, job: TrialJob) -> Verdict:
        return masked_verdict(job, self.evaluator.evaluate(job), self.mask)
