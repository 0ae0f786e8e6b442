"""Has trials run, and pays only for those that the ledger lacks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from archive.ledger import Ledger
from archive.records import Failure, Purpose, Result, Score, Trial
from archive.state import SearchState
from archive.tree import Tree
from dgm.engine.jobs import ScorerFacts, TrialJob
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.engine.steps import Step
from dgm.settings.schema import Settings


def trial_job(
    settings: Settings,
    attempt: int,
    tree: Tree,
    passed: Tree,
    purpose: Purpose = Purpose.SEARCH,
    repeat: int = 0,
    task: str = "",
) -> TrialJob:
    """Its seed is fresh for each content if the problem is noisy. Otherwise all meet the same."""
    score, content = settings.score, tree.hash if settings.score.noisy else ""
    seed = derive_seed(settings.search.seed, content, purpose, repeat, *filter(None, [task]))
    alone = (
        score.noisy
        and score.is_timed
        and purpose is not Purpose.GATE
        and settings.search.scorers in (None, 1)
    )
    return TrialJob(attempt, tree, passed, purpose, repeat, seed, task, alone=alone)


@dataclass
class Trials:
    """What all parts of the engine share.

    Attributes:
        settings: as they are now. The budget and the workers may change while a run goes on.
        only: the version of the scorer whose saved trials may be used, or None for any.
        reused: by content, how many trials of the search were taken over from an earlier run.
    """

    ledger: Ledger
    state: SearchState
    settings: Settings
    scorer: ScorerFacts
    only: str | None = None
    reused: Mapping[str, int] = field(default_factory=dict)

    def tree_of(self, attempt: int) -> Tree:
        return self.ledger.content.get(self.state.lineage.scored[attempt].tree)

    def job(
        self, attempt: int, purpose: Purpose = Purpose.SEARCH, repeat: int = 0, task: str = ""
    ) -> TrialJob:
        """For a variant that has been committed."""
        tree = self.tree_of(attempt)
        return trial_job(self.settings, attempt, tree, tree, purpose, repeat, task)

    def run(self, jobs: Sequence[TrialJob]) -> Step[list[Trial]]:
        saved = {job.key: self.saved(job) for job in jobs}
        missing = list({job.key: job for job in jobs if not saved[job.key]}.values())
        done = {trial.key: trial for trial in (yield missing)}
        return [saved[job.key] or done[job.key] for job in jobs]

    def saved(self, job: TrialJob) -> Trial | None:
        """Without noise a content meets a task once, be it to search or to confirm."""
        found = self.ledger.trial(job.key, self.only)
        if found or not job.task or self.settings.score.noisy or job.purpose is Purpose.HOLDOUT:
            return found
        other = Purpose.CONFIRM if job.purpose is Purpose.SEARCH else Purpose.SEARCH
        return self.ledger.trial(replace(job, purpose=other).key, self.only)

    def pairs(self, jobs: Sequence[TrialJob], other: int) -> Step[list[tuple[Trial, Trial]]]:
        """Each job beside its like for another variant: on one seed, in turn, in a random order."""
        tree, ordered = self.tree_of(other), list[TrialJob]()
        twins = [
            replace(job, attempt=other, tree=tree, passed=tree, rival=job.attempt) for job in jobs
        ]
        for pair in zip(jobs, twins, strict=True):
            ordered += pair if derive_rng(pair[0].seed, "order").random() < 0.5 else pair[::-1]
        done = {trial.key: trial for trial in (yield from self.run(ordered))}
        return [(done[job.key], done[twin.key]) for job, twin in zip(jobs, twins, strict=True)]


def pooled(trials: Sequence[Trial]) -> Score | Failure:
    """The first failure among repeats, or else their mean."""
    for trial in trials:
        if isinstance(trial.outcome, Failure):
            return trial.outcome
    scores = comparable_scores(trials)
    return Score(fmean(score.value for score in scores), scores[0].stage)


def comparable_scores(trials: Sequence[Trial]) -> list[Score]:
    """The scores of the earliest stage at which a repeat stopped, since stages do not mix."""
    scores = [t.outcome.score for t in trials if isinstance(t.outcome, Result)]
    stage = min((score.stage for score in scores), default=1)
    return [score for score in scores if score.stage == stage]


def explain_seed(failure: Failure, log: str) -> str:
    """The reason leaves out what the scorer printed, which its author needs to see."""
    message = f"the seed fails at the {failure.stage} stage, so fix it first: {failure.reason}"
    said = [line for line in log.splitlines() if line not in failure.reason][-12:]
    return "\n".join([message, *(f"  | {line[:200]}" for line in said if failure.stage == "score")])
