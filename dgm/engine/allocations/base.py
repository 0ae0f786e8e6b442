"""What every allocation does, and the simplest one: a single trial for each child."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from archive.evidence import failing_score
from archive.records import (
    Commit,
    Decision,
    Estimate,
    Failure,
    Observation,
    Purpose,
    Result,
    Room,
    Score,
    Trial,
    Update,
)
from archive.strategy import Strategy, choose_parent
from archive.tree import Tree
from dgm.engine.jobs import TrialJob
from dgm.engine.objectives import point_of
from dgm.engine.seeds import derive_rng
from dgm.engine.steps import Step
from dgm.engine.trials import Trials, pooled, trial_job


class Candidate(NamedTuple):
    """A content to score, and its parent's, which for the seed is empty."""

    decision: Decision
    tree: Tree
    passed: Tree


class Finding(NamedTuple):
    outcome: Score | Failure
    update: Update | None = None


class Allocation:
    """It may depend on what has been committed, on the open decisions, and on nothing else.

    Attributes:
        strategy: whose retention decides who stays in the archive.
        revises: whether it comes back to a variant, whose score then changes.
    """

    revises = False

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        self.trials, self.strategy = trials, strategy
        self._state, self._lineage = trials.state, trials.state.lineage
        self._settings, self._tasks = trials.settings, trials.scorer.tasks
        self._direction = trials.settings.score.direction

    def decide(self, step: int, room: Room, open_: Collection[Decision]) -> Decision | None:
        """The next step, or None if it has none within this room."""
        if room.attempt is None or (most := self.most_trials(room)) is None:
            return None
        return Decision(room.attempt, self._sampled_parent(room.attempt, room), trials=most)

    def first_look(self, attempt: int, room: Room, tasks: int | None = None) -> Decision | None:
        """For a variant whose parent was chosen elsewhere, or that has none.

        `tasks` is how many it should meet at once, where the allocation is free to choose.
        """
        most = self.most_trials(room)
        return None if most is None else Decision(attempt, trials=most)

    def most_trials(self, room: Room) -> int | None:
        """What a child may use, or None if there is too little room for one."""
        return 1 if room.trials is None or room.trials > 0 else None

    def examine(self, candidate: Candidate) -> Step[list[Trial] | Failure]:
        """Run the trials that need not wait for earlier steps. A failure here is the gate's."""
        return (yield from self.trials.run([self._job(candidate)]))

    def conclude(self, candidate: Candidate, trials: list[Trial]) -> Step[Finding]:
        """Score it, in its turn. The commit follows at once."""
        yield ()
        return Finding(pooled(trials))

    def note(self, attempt: int, trials: list[Trial]) -> Update:
        """Take in more trials of a variant that has been committed."""
        return Update(spent=len(trials))

    def replay(self, commit: Commit) -> None:
        """Take in what an earlier `conclude` or `note` found."""

    def standings(self) -> Update | None:
        """All the scores that have moved since they were last recorded."""
        return None

    def _sampled_parent(self, attempt: int, room: Room) -> int:
        rng = derive_rng(self._settings.search.seed, attempt, "parent")
        return choose_parent(self.strategy, self._state, rng, room.progress)

    def _job(
        self,
        candidate: Candidate,
        purpose: Purpose = Purpose.SEARCH,
        repeat: int = 0,
        task: str = "",
    ) -> TrialJob:
        attempt, tree, passed = candidate.decision.attempt, candidate.tree, candidate.passed
        return trial_job(self._settings, attempt, tree, passed, purpose, repeat, task)


class OnTasks(Allocation):
    """For a scorer with tasks. The gate is a job of its own, and a trial fails alone."""

    def examine(self, candidate: Candidate) -> Step[list[Trial] | Failure]:
        (gate,) = yield from self.trials.run([self._job(candidate, Purpose.GATE)])
        if isinstance(gate.outcome, Failure):
            return gate.outcome
        return (yield from self._try(candidate))

    def _try(self, candidate: Candidate) -> Step[list[Trial]]:
        """Trials that an earlier run has paid for come on top of those that were decided."""
        known = [task for task in candidate.decision.tasks if task in self._tasks]
        found = yield from self._run_on(candidate, known)
        if self.trials.only or candidate.tree.hash not in self.trials.reused:
            return found
        saved = [t for t in self.trials.ledger.trials(candidate.tree.hash) if t.task in self._tasks]
        return list({trial.key: trial for trial in (*found, *saved)}.values())

    def _run_on(self, candidate: Candidate, tasks: Sequence[str]) -> Step[list[Trial]]:
        return (yield from self.trials.run([self._job(candidate, task=task) for task in tasks]))

    def _observed(self, attempt: int, trials: Sequence[Trial]) -> tuple[Observation, ...]:
        """Those of the trials that have not been counted before."""
        new = [t for t in trials if not self._state.evidence.has(attempt, t.task, t.repeat)]
        values = self._values(new, self._state.evidence.by_task)
        return tuple(
            Observation(attempt, t.task, t.repeat, v, point_of(t, self._settings.score))
            for t, v in zip(new, values, strict=True)
        )

    def _values(self, trials: Sequence[Trial], earlier: dict[str, list[float]]) -> list[float]:
        scores = [t.outcome.score.value if isinstance(t.outcome, Result) else None for t in trials]
        if None not in scores:
            return [score for score in scores if score is not None]
        # The median of each task, so that earlier failures do not make each next one count worse.
        usual = {task: sorted(each)[len(each) // 2] for task, each in earlier.items()}
        on_any = [*usual.values(), *(score for score in scores if score is not None)]
        return [
            failing_score([usual[t.task]] if t.task in usual else [], on_any, self._direction)
            if score is None
            else score
            for t, score in zip(trials, scores, strict=True)
        ]


def moved(new: Estimate, old: Estimate | None, share: float = 0.0) -> bool:
    """Whether it differs from the recorded one by more than a share of its interval."""
    if old is None or old.trials != new.trials or old.score.stage != new.score.stage:
        return True
    width = (new.high or 0.0) - (new.low or 0.0)
    return abs(new.score.value - old.score.value) > share * width + 1e-12 * abs(old.score.value)
