"""Gets contents scored: each once, unless noise calls for repeats."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from archive.ledger import Ledger
from archive.records import Evaluation, Failure, Purpose, Result, Score
from archive.tree import Tree
from dgm.engine.jobs import EvaluationJob
from dgm.engine.seeds import derive_seed
from dgm.engine.steps import Step
from dgm.settings.schema import Settings


def evaluation_job(
    settings: Settings,
    attempt: int,
    tree: Tree,
    passed: Tree,
    purpose: Purpose = Purpose.SEARCH,
    repeat: int = 0,
) -> EvaluationJob:
    """Its seed is fresh for each content if the problem is noisy. Otherwise all meet the same."""
    content = tree.hash if settings.score.noisy else ""
    seed = derive_seed(settings.search.seed, content, purpose, repeat)
    return EvaluationJob(attempt, tree, passed, purpose, repeat, seed)


def evaluate(ledger: Ledger, jobs: Sequence[EvaluationJob]) -> Step[list[Evaluation]]:
    """Only those that the ledger lacks are paid for."""
    saved = {
        (e.tree, e.purpose, e.repeat): e
        for tree, purpose in {(job.tree.hash, job.purpose) for job in jobs}
        for e in ledger.evaluations(tree, purpose)
    }
    missing = list({job.key: job for job in jobs if job.key not in saved}.values())
    done = dict(zip((job.key for job in missing), (yield missing), strict=True)) | saved
    return [done[job.key] for job in jobs]


def pooled(evaluations: Sequence[Evaluation]) -> Score | Failure:
    """The first failure among repeats, or else their mean."""
    for evaluation in evaluations:
        if isinstance(evaluation.outcome, Failure):
            return evaluation.outcome
    scores = comparable_scores(evaluations)
    return Score(fmean(score.value for score in scores), scores[0].stage)


def comparable_scores(evaluations: Sequence[Evaluation]) -> list[Score]:
    """The scores of the earliest stage at which a repeat stopped, since stages do not mix."""
    scores = [e.outcome.score for e in evaluations if isinstance(e.outcome, Result)]
    stage = min((score.stage for score in scores), default=1)
    return [score for score in scores if score.stage == stage]


def explain_seed(failure: Failure, log: str) -> str:
    """The reason leaves out what the scorer printed, which its author needs to see."""
    message = f"the seed fails at the {failure.stage} stage, so mend it first: {failure.reason}"
    said = [line for line in log.splitlines() if line not in failure.reason][-12:]
    return "\n".join([message, *(f"  | {line[:200]}" for line in said if failure.stage == "score")])
