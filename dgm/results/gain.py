"""What the trials that played no part in choosing the winner say of it, and of its gain."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from archive.evidence import failing_score
from archive.records import Purpose, Result, Score, Trial
from dgm.engine.statistics import interval, student_interval
from dgm.engine.trials import comparable_scores, pooled
from dgm.results.history import History

Values = dict[tuple[str, int], float]
"""Scores by task and repeat."""


class Pair(NamedTuple):
    """The winner, `id`, and the seed on one task. `gain` is above 0 where the winner did better."""

    id: int
    task: str
    repeat: int
    held_out: bool
    seed_score: float
    score: float
    gain: float


class FreshTrials:
    """The final trials of a run's winner and seed. The run must have a best."""

    def __init__(self, history: History) -> None:
        self._history, self._score = history, history.settings.score
        self._winner, self._has_tasks = history.lineage.best.id, bool(history.ledger.note("tasks"))
        self.is_held_out = bool(history.ledger.note("holdout_tasks"))
        self._purpose = Purpose.HOLDOUT if self.is_held_out else Purpose.CONFIRM

    def holdout(self, id: int) -> float | None:
        trials = self._trials(id, Purpose.HOLDOUT)
        if trials and trials[0].task:
            return fmean(self._values(id, Purpose.HOLDOUT).values())
        outcome = pooled(trials) if trials else None
        return outcome.value if isinstance(outcome, Score) else None

    def of(self, id: int, purpose: Purpose | None = None) -> dict[str, Any] | None:
        """Their summary. By default the purpose is that of the trials behind the gain."""
        purpose = purpose or self._purpose
        return summarised(_independent(self._values(id, purpose), purpose))

    def pairs(self) -> list[Pair]:
        """Those that the gain rests on."""
        if not self._are_comparable():
            return []
        winner, seed = self._values(self._winner, self._purpose), self._values(0, self._purpose)
        if not (self._score.noisy or self.is_held_out):
            seed = self._values(0, Purpose.SEARCH) | seed
        if self._is_exact():
            winner = self._values(self._winner, Purpose.SEARCH) | winner
        signed, both = self._score.direction.signed, [key for key in winner if key in seed]
        scores = [(key, seed[key], winner[key]) for key in both]
        return [
            Pair(self._winner, *key, self.is_held_out, old, new, signed(_less(new, old)) + 0.0)
            for key, old, new in scores
        ]

    def gain(self) -> dict[str, Any] | None:
        """The winner's gain over the seed, above 0 for better, or None if nothing can tell yet."""
        ours, theirs = self._history.estimate(self._winner), self._history.estimate(0)
        if ours and theirs and self._are_comparable() and self._is_exact():
            mean = self._score.direction.signed(ours.score.value - theirs.score.value)
            return {"mean": mean, "count": ours.trials, "interval": [mean, mean], "basis": "exact"}
        pairs = {(pair.task, pair.repeat): pair.gain for pair in self.pairs()}
        if not (gains := _independent(pairs, self._purpose)):
            return None
        bounds = student_interval(gains)
        return {
            "mean": _less(fmean(max(g, 0) for g in gains), fmean(max(-g, 0) for g in gains)),
            "count": len(gains),
            "interval": bounds and [*bounds],
            "basis": self._purpose.value,
        }

    def improved(self) -> bool | None:
        """Whether a gain of at least `score.min_gain` is shown. None until the final trials."""
        lineage, gain = self._history.lineage, self.gain()
        is_plain = not (self._score.noisy or self._has_tasks)
        if not (gain or is_plain or self._trials(self._winner, self._purpose)):
            return False if self._history.ledger.note("state") == "finished" else None
        if lineage.best.score.stage > lineage.scored[0].score.stage:
            return True
        low = gain["interval"][0] if gain and gain["interval"] else 0.0
        return low > 0 and low >= self._score.min_gain

    def _are_comparable(self) -> bool:
        ours, theirs = self._history.estimate(self._winner), self._history.estimate(0)
        return bool(self._winner and ours and theirs and ours.score.stage == theirs.score.stage)

    def _is_exact(self) -> bool:
        both = map(self._history.estimate, (self._winner, 0))
        is_sure = all(estimate and estimate.low == estimate.high for estimate in both)
        return is_sure and not (self._score.noisy or self.is_held_out)

    def _trials(self, id: int, purpose: Purpose) -> list[Trial]:
        """Of the seed's, those that were run beside the winner if there are any."""
        trials = self._history.trials(id, purpose)
        paired = [t for t in trials if t.rival == self._winner and id == 0]
        return paired or [t for t in trials if not t.rival]

    def _values(self, id: int, purpose: Purpose) -> Values:
        trials = self._trials(id, purpose)
        scores = {
            (t.task, t.repeat): t.outcome.score for t in trials if isinstance(t.outcome, Result)
        }
        if not (trials and trials[0].task):
            kept = set(comparable_scores(trials))
            return {key: score.value for key, score in scores.items() if score in kept}
        values = {key: score.value for key, score in scores.items()}
        if len(values) == len(trials):
            return values
        both = [t for each in (self._winner, 0) for t in self._trials(each, purpose)]
        worked = [t.outcome.score.value for t in both if isinstance(t.outcome, Result)]
        worked += [self._history.lineage.scored[each].score.value for each in (self._winner, 0)]
        bad = failing_score((), worked, self._score.direction)
        return {(t.task, t.repeat): bad for t in trials} | values


def _independent(values: Values, purpose: Purpose) -> list[float]:
    """Held-out tasks stand for other tasks, and a repeat of one is no further evidence of those."""
    groups = defaultdict(list)
    for (task, repeat), value in values.items():
        groups[task if task and purpose is Purpose.HOLDOUT else (task, repeat)].append(value)
    return list(map(fmean, groups.values()))


def _less(first: float, second: float) -> float:
    """Their difference, unless it is only the rounding of arithmetic."""
    return 0.0 if math.isclose(first, second, rel_tol=1e-14) else first - second


def summarised(values: Sequence[float]) -> dict[str, Any] | None:
    """Mean, count, standard deviation and 95% interval; None for fewer than two scores."""
    if len(values) < 2:
        return None
    bounds = interval(values) or (values[0], values[0])
    return {
        "mean": fmean(values),
        "count": len(values),
        "spread": stdev(values),
        "interval": [*bounds],
    }
