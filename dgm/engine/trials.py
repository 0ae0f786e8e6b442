"""Makes the jobs of trials, and reads their outcomes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from archive.ledger import Ledger
from archive.records import Decision, Failure, Purpose, Result, Score, Trial
from archive.state import SearchState
from archive.tree import Tree
from dgm.engine.jobs import ANY_SCORE, ScorerFacts, TrialJob
from dgm.engine.scheduler import Step
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.errors import InputError
from dgm.settings.schema import Settings

ONLY_TASK = ""
"""A scorer that gives a single score has one task, with this empty name."""


def trial_job(
    settings: Settings,
    attempt: int,
    tree: Tree,
    passed: Tree,
    purpose: Purpose = Purpose.SEARCH,
    repeat: int = 0,
    task: str = "",
    bar: Score | None = None,
) -> TrialJob:
    """Return the job of a trial. Until noise is known, all first trials get one random seed."""
    score, content = settings.score, tree.hash if settings.score.noisy or repeat else ""
    seed = derive_seed(settings.search.seed, content, purpose, repeat, *filter(None, [task]))
    alone = score.is_timed and purpose is not Purpose.GATE and settings.search.scorers in (None, 1)
    return TrialJob(attempt, tree, passed, purpose, repeat, seed, task, alone=alone, bar=bar)


class TrialRunner:
    """Makes the jobs of trials, and asks only for those that the ledger lacks.

    Attributes:
        declared: The settings as the user has them now. Some may be adjusted as the run goes on.
        tasks: The scorer's tasks. There is always at least one.
        reused: By content, how many trials of the search were copied from an earlier run.
    """

    def __init__(
        self,
        ledger: Ledger,
        state: SearchState,
        settings: Settings,
        scorer: ScorerFacts,
        reused: Mapping[str, int] | None = None,
    ) -> None:
        self.ledger, self.state, self.scorer = ledger, state, scorer
        self.tasks, self.reused = scorer.tasks or (ONLY_TASK,), reused or {}
        self._has_seen_noise = False
        self.use(settings)

    def use(self, settings: Settings) -> None:
        self.declared = settings
        self._noisy = settings.as_noisy() if settings.score.noisy is None else settings

    def note_noise(self) -> None:
        """Treat scores as noisy at once, ahead of the commit that will record it."""
        self._has_seen_noise = True

    @property
    def settings(self) -> Settings:
        """The settings that apply now. They say that scores are noisy once that has been found."""
        is_found = self._has_seen_noise or self.state.noisy_after is not None
        return self._noisy if is_found else self.declared

    def settings_of(self, decision: Decision) -> Settings:
        """Return the settings as of a decision, so that its trials do not depend on timing."""
        found = self.state.noisy_after
        return self._noisy if found is not None and found < decision.steps_before else self.declared

    def inherited(self, tree: Tree) -> list[Trial]:
        """Return a content's trials from an earlier run, unless the scorer has changed since."""
        is_inherited = tree.hash in self.reused and not self.state.scorer
        return self.ledger.trials(tree.hash) if is_inherited else []

    def tree_of(self, attempt: int) -> Tree:
        return self.ledger.content.get(self.state.lineage.scored[attempt].tree)

    def legacy_of(self, attempt: int) -> str:
        """Return the hash of the folder that a variant's children inherit, or nothing.

        By default a time is measured from an empty folder, unless the seed itself keeps files.
        Otherwise a child could hand in the results that its parent worked out.
        """
        score, kept = self.settings.score, self.state.lineage.kept
        if score.keep is False or (score.keep is None and score.is_timed and 0 not in kept):
            return ""
        return kept.get(attempt, self.tree_of(attempt).inherited)

    def job(
        self, attempt: int, purpose: Purpose = Purpose.SEARCH, repeat: int = 0, task: str = ""
    ) -> TrialJob:
        """Return the job of a trial of a variant that has been committed, and may be the winner."""
        tree = self.tree_of(attempt)
        return trial_job(self.settings, attempt, tree, tree, purpose, repeat, task, ANY_SCORE)

    def bar(self, attempts_before: int) -> Score:
        """Return the score that a child must beat to be the best of so many earlier attempts."""
        records = reversed(self.state.lineage.records)
        best = next((member for before, member in records if before < attempts_before), None)
        return best.score if best and not self.settings.score.objectives else ANY_SCORE

    def run(self, jobs: Sequence[TrialJob]) -> Step[list[Trial]]:
        saved = {job.key: self.saved(job) for job in jobs}
        missing = list({job.key: job for job in jobs if not saved[job.key]}.values())
        done = {trial.key: trial for trial in (yield missing)}
        return [saved[job.key] or done[job.key] for job in jobs]

    def saved(self, job: TrialJob) -> Trial | None:
        """Return the job's trial if it was run. Without noise, search and final test share it."""
        found = self.ledger.trial(job.key, self.state.scorer)
        if found or not job.task or self.settings.score.noisy or job.purpose is Purpose.HOLDOUT:
            return found
        other = Purpose.CONFIRM if job.purpose is Purpose.SEARCH else Purpose.SEARCH
        return self.ledger.trial(replace(job, purpose=other).key, self.state.scorer)

    def pairs(self, jobs: Sequence[TrialJob], other: int) -> Step[list[tuple[Trial, Trial]]]:
        """Run each job beside its twin for another variant, and return the two trials of each."""
        pairs = [(job, self.twin(job, other)) for job in jobs]
        done = {trial.key: trial for trial in (yield from self.run(in_random_order(pairs)))}
        return [(done[job.key], done[twin.key]) for job, twin in pairs]

    def twin(self, job: TrialJob, other: int) -> TrialJob:
        """Return the job that tries another variant beside this one, on the same random seed."""
        tree = self.tree_of(other)
        return replace(job, attempt=other, tree=tree, passed=tree, rival=job.attempt)


def in_random_order(pairs: Sequence[tuple[TrialJob, TrialJob]]) -> list[TrialJob]:
    """Line up pairs of jobs, with chance deciding which of each two goes first."""
    ordered = list[TrialJob]()
    for pair in pairs:
        ordered += pair if derive_rng(pair[0].seed, "order").random() < 0.5 else pair[::-1]
    return ordered


def pooled(trials: Sequence[Trial]) -> Score | Failure:
    """Return the first failure among repeats, or else their mean."""
    for trial in trials:
        if isinstance(trial.outcome, Failure):
            return trial.outcome
    scores = comparable_scores(trials)
    return Score(fmean(score.value for score in scores), scores[0].stage)


def comparable_scores(trials: Sequence[Trial]) -> list[Score]:
    """Return the scores of the earliest stage at which a repeat stopped. Stages do not mix."""
    scores = [t.outcome.score for t in trials if isinstance(t.outcome, Result)]
    stage = min((score.stage for score in scores), default=1)
    return [score for score in scores if score.stage == stage]


def check_seed(runner: TrialRunner, found: list[Trial] | Failure) -> None:
    """Raise an InputError if the seed fails the gate, or fails every one of its first trials."""
    if isinstance(found, Failure):
        tree = runner.ledger.seed().hash
        saved = [*runner.ledger.trials(tree, Purpose.GATE), *runner.ledger.trials(tree)]
        raise InputError(explain_seed(found, saved[-1].log if saved else ""))
    failures = [trial.outcome for trial in found if isinstance(trial.outcome, Failure)]
    if len(failures) == len(found) >= min(2, len(runner.tasks)):
        raise InputError(explain_seed(failures[-1], found[-1].log))
    if not found:
        raise InputError("the allocation gave the seed no trial; give it at least one first task")


def explain_seed(failure: Failure, log: str) -> str:
    """Say why the seed failed, with what the scorer printed for its author."""
    message = f"the seed fails at the {failure.stage} stage, so fix it first: {failure.reason}"
    said = [line for line in log.splitlines() if line not in failure.reason][-12:]
    return "\n".join([message, *(f"  | {line[:200]}" for line in said if failure.stage == "score")])
