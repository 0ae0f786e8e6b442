"""The default allocation: every choice is a draw from one belief over skills and tasks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from archive.front import front
from archive.novelty import Floats, Rows
from archive.records import Decision, Room
from archive.strategies.archive_1 import Itinerant
from archive.strategies.stepping_stones import SteppingStones
from archive.strategy import Strategy
from dgm.engine.allocations.revising import FIRST_TRIALS, Revising
from dgm.engine.belief import Belief
from dgm.engine.budget import LATE
from dgm.engine.seeds import derive_rng
from dgm.engine.statistics import Z
from dgm.engine.trials import Trials

CONTENDERS = 48
"""The most variants among which a draw is made."""
CAUTION = 0.5
"""The winner has the best estimate, less this many of its deviations."""
DOUBT, UNBOUNDED_DOUBT = 1.4, 2.0
"""Intervals are this much wider than the belief's own, since it is never the true model.

It is further off for unbounded scores, which it takes to add up though they often multiply.
"""
OVERUSED = 60
"""After this many trials a task is taken to tell half as much, so that none is overfitted."""
FRONT_SHARE = 0.6
"""With several objectives, the share of further trials for the least tried variant on the front."""
MOST_TASKS = 1000
"""Of more tasks than this a random sample is used, since the belief grows with their square."""


class Adaptive(Revising):
    """Children are made at an even pace, each from the member that a draw finds most skilled.

    Between them, the variant that a draw finds most skilled is tried, on the task that best tells
    it from the one that another draw prefers. Any strategy but the default chooses its own parents.
    """

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        tasks = trials.scorer.tasks
        self._is_finite = not trials.settings.score.noisy and len(tasks) <= MOST_TASKS
        if len(tasks) > MOST_TASKS:
            order = derive_rng(trials.settings.search.seed, "tasks").permutation(len(tasks))
            tasks = tuple(tasks[place] for place in order[:MOST_TASKS])
        self._belief = Belief(len(tasks))
        self._sums: list[float] = []
        super().__init__(replace(trials, scorer=replace(trials.scorer, tasks=tasks)), strategy)
        self.trials = trials

    def decide(self, step: int, room: Room, open_: Collection[Decision]) -> Decision | None:
        rng = derive_rng(self._settings.search.seed, step, "step")
        total, owed = self._total(open_) - room.apart, room.children * room.pace
        if not self._allows(room, 1):
            return None
        if room.attempt is None:
            is_over = room.trials is None and total >= owed / LATE
            return None if is_over else self._try_again(rng, open_)
        is_due = not room.late and total >= owed
        if not is_due and (again := self._try_again(rng, open_)):
            return again
        return self._breed(room.attempt, room, rng) if is_due or not open_ else None

    def _breed(self, attempt: int, room: Room, rng: np.random.Generator) -> Decision:
        if isinstance(self.strategy.sampler, SteppingStones | Itinerant):
            members = np.array([self._row[member] for member in self._state.archive])
            parent = self._ids[self._draws(members, rng, 1)[0]]
        else:
            parent = self._sampled_parent(attempt, room)
        row = self._row[parent]
        count = min(FIRST_TRIALS, room.trials or FIRST_TRIALS)
        columns = np.argsort(-self._worth(row, row, rng))[:count]
        tasks = tuple(self._tasks[column] for column in columns)
        return Decision(attempt, parent, tasks, trials=len(tasks))

    def _try_again(self, rng: np.random.Generator, open_: Collection[Decision]) -> Decision | None:
        """None if all that the draws prefer have met every task, and there is no noise."""
        drawn = list(dict.fromkeys(self._draws(self._known(), rng, 8)))
        if self._lineage.points and rng.random() < FRONT_SHARE:
            on_front = [self._row[id_] for id_ in front(self._lineage)]
            drawn = [*sorted(on_front, key=lambda row: self._begun(row, open_).sum()), *drawn]
        for row in drawn:
            begun = self._begun(row, open_)
            rival = next((other for other in drawn if other != row), row)
            worth = self._worth(row, rival, rng) / (1 + begun)
            if not self._settings.score.noisy:
                worth[begun > 0] = -1
            if worth.max() >= 0:
                return self._retry(row, int(worth.argmax()), begun)
        return None

    def _worth(self, row: int, rival: int, rng: np.random.Generator) -> Floats:
        """By task. The jitter also keeps rounding from choosing among tasks that are alike."""
        overuse = 1 + self._counts.sum(axis=0) / OVERUSED
        jitter = rng.lognormal(0, 0.3, len(self._tasks))
        worth: Floats = self._belief.information(row, rival) * jitter / overuse
        return worth

    def _draws(self, rows: Rows, rng: np.random.Generator, count: int) -> list[int]:
        """Thompson sampling: the most skilled in each of so many draws from the belief."""
        rows = self._belief.most_promising(rows, CONTENDERS, hope=2)
        means, covariance = self._belief.skills(rows)
        floor = 1e-6 * covariance.diagonal().max() * np.eye(len(rows))
        draws = np.linalg.cholesky(covariance + floor) @ rng.normal(size=(len(rows), count))
        best: list[int] = rows[(means[:, None] + draws).argmax(axis=0)].tolist()
        return best

    def _known(self) -> Rows:
        """After a change of scorer, only those that it has scored."""
        return np.flatnonzero(self._counts.any(axis=1))

    def _add(self, parent: int | None) -> None:
        self._sums.append(0.0)
        if parent is not None:
            self._belief.add_variant(parent)

    def _observe(self, row: int, column: int, merit: float) -> None:
        self._sums[row] += merit
        self._belief.observe(row, column, merit)

    def _moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Without noise, the tasks that a variant has met are known for certain."""
        sums, variances = self._belief.totals(
            rows, self._counts[rows] == 0 if self._is_finite else None
        )
        if self._is_finite:
            sums += [self._sums[row] for row in rows]
        return sums / len(self._tasks), np.sqrt(variances) / len(self._tasks)

    def _bands(self, rows: Rows) -> NDArray[np.float64]:
        means, deviations = self._moments(rows)
        reach = Z * (DOUBT if self._belief.bounded else UNBOUNDED_DOUBT) * deviations
        bands = np.column_stack([means, means - reach, means + reach])
        return bands.clip(0, 1) if self._belief.bounded else bands

    def _leader(self) -> int:
        rows = self._belief.most_promising(self._known(), CONTENDERS // 3, hope=-CAUTION)
        means, deviations = self._moments(rows)
        return int(rows[np.round(means - CAUTION * deviations, 12).argmax()])
