"""What the allocations share that come back to a variant, one trial at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from archive.records import (
    OUTDATED,
    Commit,
    Decision,
    Direction,
    Estimate,
    Observation,
    Room,
    Score,
    Trial,
    Update,
)
from archive.strategy import Strategy
from dgm.engine.allocations.base import Candidate, Finding, OnTasks, moved
from dgm.engine.seeds import derive_rng
from dgm.engine.steps import Step
from dgm.engine.trials import Trials

FIRST_TRIALS, SEED_TRIALS = 2, 8
"""The trials that a child, and a seed, have before anything is made of them."""
WORTH_RECORDING = 0.1
"""Between its own trials, a score is recorded anew if it moves by this share of its interval."""


class Revising(OnTasks, ABC):
    """Variants have rows in the order they were committed, and tasks have columns.

    A merit is a score turned so that higher is better, and so that 0..1 stays 0..1.
    """

    revises = True

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        super().__init__(trials, strategy)
        self._column = {task: column for column, task in enumerate(self._tasks)}
        self._ids: list[int] = []
        self._row: dict[int, int] = {}
        self._counts = np.zeros((8, len(self._tasks)), np.int32)
        for attempt in self._lineage.scored:  # There are some after a change of scorer.
            self._join(attempt, self._lineage.attempts[attempt].parent)

    def first_look(self, attempt: int, room: Room, tasks: int | None = None) -> Decision | None:
        if tasks == 0:
            return Decision(attempt, trials=0)
        count = min(tasks or (FIRST_TRIALS if attempt else SEED_TRIALS), len(self._tasks))
        count = count if room.trials is None else min(count, room.trials)
        rng = derive_rng(self._settings.search.seed, attempt, "first")
        chosen = tuple(self._tasks[column] for column in rng.permutation(len(self._tasks))[:count])
        return Decision(attempt, tasks=chosen, trials=count) if count > 0 else None

    def conclude(self, candidate: Candidate, trials: list[Trial]) -> Step[Finding]:
        yield ()
        attempt = candidate.decision.attempt
        if attempt not in self._row:
            self._join(attempt, candidate.decision.parent)
        update = self._update(attempt, trials, self._state.archive.ids)
        return Finding(update.estimates[attempt].score, update)

    def note(self, attempt: int, trials: list[Trial]) -> Update:
        return self._update(attempt, trials, ())

    def replay(self, commit: Commit) -> None:
        if commit.attempt and commit.attempt.score:
            self._join(commit.attempt.id, commit.attempt.parent)
        for seen in commit.update.observations if commit.update else ():
            self._take(seen)

    def standings(self) -> Update:
        return Update(estimates=self._news(self._current(), share=0.0), best=self._lineage.best.id)

    @abstractmethod
    def _add(self, parent: int | None) -> None:
        """A variant has got the next row. `parent` is a row too."""

    @abstractmethod
    def _observe(self, row: int, column: int, merit: float) -> None: ...

    @abstractmethod
    def _bands(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """For each, the estimate of its mean merit and the two ends of its interval."""

    @abstractmethod
    def _leader(self) -> int:
        """The row of the variant that would win if the run ended now."""

    def _join(self, attempt: int, parent: int | None) -> None:
        if len(self._ids) == len(self._counts):
            self._counts = np.pad(self._counts, ((0, len(self._ids)), (0, 0)))
        self._row[attempt] = len(self._ids)
        self._ids.append(attempt)
        self._add(None if parent is None else self._row[parent])

    def _take(self, seen: Observation) -> None:
        row, column = self._row[seen.attempt], self._column[seen.task]
        self._counts[row, column] += 1
        self._observe(row, column, self._turned(seen.value))

    def _update(self, attempt: int, trials: list[Trial], others: Iterable[int]) -> Update:
        observations = self._observed(attempt, trials)
        for seen in observations:
            self._take(seen)
        best = self._ids[self._leader()]
        current = [id_ for id_ in others if self._lineage.scored[id_].score.stage != OUTDATED]
        estimates = self._news([attempt, best, 0, *current], WORTH_RECORDING, always=attempt)
        return Update(None, len(trials), observations, estimates, best)

    def _current(self) -> list[int]:
        return [m.id for m in self._lineage.scored.values() if m.score.stage != OUTDATED]

    def _news(self, ids: list[int], share: float, always: int = -1) -> dict[int, Estimate]:
        ids = list(dict.fromkeys(ids))
        rows = np.array([self._row[id_] for id_ in ids], np.intp)
        news, counts = {}, self._counts[rows].sum(axis=1).tolist()
        for id_, band, count in zip(ids, self._bands(rows).tolist(), counts, strict=True):
            mean, *ends = map(self._turned, band)
            estimate = Estimate(Score(mean), min(ends), max(ends), count)
            if id_ == always or moved(estimate, self._lineage.estimates.get(id_), share):
                news[id_] = estimate
        return news

    def _turned(self, value: float) -> float:
        return value if self._direction is Direction.MAXIMIZE else 1 - value

    def _begun(self, row: int, open_: Collection[Decision]) -> NDArray[np.int32]:
        """By task, this variant's trials with those that are still to come in."""
        counts: NDArray[np.int32] = self._counts[row].copy()
        for decision in (decision for decision in open_ if decision.attempt == self._ids[row]):
            counts[[self._column[task] for task in decision.tasks if task in self._column]] += 1
        return counts

    def _total(self, open_: Collection[Decision]) -> int:
        return int(self._counts.sum()) + sum(decision.trials for decision in open_)

    def _retry(self, row: int, column: int, begun: NDArray[np.int32]) -> Decision:
        return Decision(self._ids[row], None, (self._tasks[column],), int(begun[column]))

    def _allows(self, room: Room, trials: int) -> bool:
        return room.trials is None or room.trials >= trials
