"""The allocations that give each variant one score, which never changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from archive.members import Archive
from archive.records import Estimate, Eviction, Room, Score, Trial, Update
from archive.strategies.pareto import Pareto
from archive.strategy import Strategy
from dgm.engine.allocations.base import Candidate, Finding, OnTasks
from dgm.engine.seeds import derive_rng
from dgm.engine.statistics import interval
from dgm.engine.steps import Step
from dgm.engine.trials import Trials

PARTIAL = 0
"""The stage of a score that rests on only the first few tasks."""


class All(OnTasks):
    """Every variant meets every task once."""

    _extra = 0

    def most_trials(self, room: Room) -> int | None:
        most = len(self._tasks) + self._extra
        return most if room.trials is None or room.trials >= most else None

    def conclude(self, candidate: Candidate, trials: list[Trial]) -> Step[Finding]:
        yield ()
        attempt = candidate.decision.attempt
        own = {t.task: t for t in trials if t.tree == candidate.tree.hash}
        seen = self._observed(attempt, list(own.values()))
        values, is_whole = [each.value for each in seen], len(own) == len(self._tasks)
        score = Score(fmean(values), 1 if is_whole else PARTIAL)
        is_exact = is_whole and not self._settings.score.noisy
        low, high = (score.value,) * 2 if is_exact else interval(values) or (None, None)
        estimates = {attempt: Estimate(score, low, high, len(values))}
        return Finding(score, Update(None, len(trials), seen, estimates))

    def _try(self, candidate: Candidate) -> Step[list[Trial]]:
        return (yield from self._run_on(candidate, self._tasks))

    def _some_tasks(self, count: int, *labels: object) -> list[str]:
        rng = derive_rng(self._settings.search.seed, *labels)
        return [self._tasks[place] for place in rng.permutation(len(self._tasks))[:count]]

    def _gain(self, child: list[Trial], parent: list[Trial]) -> float:
        values = self._values([*child, *parent], {})
        return self._direction.signed(fmean(values[: len(child)]) - fmean(values[len(child) :]))


class Staged(All):
    """The Darwin Gödel Machine's (arXiv 2505.22954): ten tasks, and the rest if four of them pass.

    Scores outside 0..1 have no such mark, so there a child must do as well as its parent did.
    """

    FIRST, MARK = 10, 0.4

    def _try(self, candidate: Candidate) -> Step[list[Trial]]:
        if (parent := candidate.decision.parent) is not None:
            tasks = self._some_tasks(self.FIRST, "stage")
            trials = yield from self._run_on(candidate, tasks)
            jobs = (self.trials.job(parent, task=task) for task in tasks)
            before = [trial for job in jobs if (trial := self.trials.saved(job))] or trials
            values = self._values([*trials, *before], {})
            if all(0 <= value <= 1 for value in values):
                share = 0.5 + self._direction.signed(fmean(values[: len(trials)]) - 0.5)
                if share < self.MARK - 1e-9:
                    return trials
            elif self._gain(trials, before) < 0:
                return trials
        return (yield from super()._try(candidate))


class Minibatch(All):
    """GEPA's (arXiv 2507.19457): parent and child on three tasks, and all only after a strict gain.

    Parents are the variants that are best on at least one task.
    """

    BATCH = 3

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        super().__init__(trials, Strategy(Pareto(), _KeepAccepted()))
        self._extra = 2 * self.BATCH if trials.settings.score.noisy else 0

    def _try(self, candidate: Candidate) -> Step[list[Trial]]:
        attempt, parent = candidate.decision.attempt, candidate.decision.parent
        if parent is None:
            return (yield from super()._try(candidate))
        # Under noise both are run afresh, and the child's luck is kept out of its final score.
        rival, tasks = attempt if self._extra else 0, self._some_tasks(self.BATCH, attempt, "batch")
        jobs = [self._job(candidate, task=task) for task in tasks]
        jobs += [self.trials.job(parent, task=task) for task in tasks]
        both = yield from self.trials.run([replace(job, rival=rival) for job in jobs])
        own, paid = both[: len(tasks)], both if rival else both[: len(tasks)]
        if self._gain(own, both[len(tasks) :]) <= 0:
            return paid
        return [*(paid if rival else ()), *(yield from super()._try(candidate))]


class _KeepAccepted:
    def evict(self, archive: Archive) -> Iterator[Eviction]:
        newcomer = archive.members[-1]
        if newcomer.score.stage == PARTIAL:
            yield Eviction(newcomer.id, "no better than its parent on the minibatch")
        else:
            yield from Pareto().evict(archive)
