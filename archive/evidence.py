"""What each variant scored on each task: a fold over the ledger's observations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from archive.lineage import Lineage
from archive.novelty import Floats
from archive.records import MAX_FEEDBACK, Direction, Failure, Observation, Result, Score, Trial

INHERITED = 0.5
"""In a profile, the parent's value on a task counts as this many trials of the child."""


class Evidence:
    """It is empty for a scorer with no tasks.

    Attributes:
        by_task: the values that any variant got, by task.
        observations: all of them, in order.
    """

    def __init__(self) -> None:
        self.by_task: defaultdict[str, list[float]] = defaultdict(list)
        self.observations: list[Observation] = []
        self._values: defaultdict[int, dict[str, dict[int, float]]] = defaultdict(dict)
        self._profiles: dict[int, Floats] = {}

    def add(self, seen: Observation) -> None:
        self._values[seen.attempt].setdefault(seen.task, {})[seen.repeat] = seen.value
        self.by_task[seen.task].append(seen.value)
        self.observations.append(seen)
        self._profiles = {}

    def has(self, attempt: int, task: str, repeat: int) -> bool:
        return repeat in self._values[attempt].get(task, ())

    def repeats(self, attempt: int, task: str) -> Mapping[int, float]:
        return self._values[attempt].get(task, {})

    def means(self, attempt: int) -> dict[str, float]:
        """By task, for those that it has met."""
        return {task: fmean(each.values()) for task, each in self._values[attempt].items()}

    def profile(self, attempt: int, lineage: Lineage) -> Floats:
        """A value for every task, so that variants which met different tasks can be compared.

        Each starts from its parent's profile, and the seed from the mean of all. So a task that a
        child has not met sets it apart from nobody that its parent was like.
        """
        column = {task: place for place, task in enumerate(sorted(self.by_task))}
        line, above = [attempt], lineage.attempts[attempt].parent
        while above is not None and above not in self._profiles:
            line.append(above)
            above = lineage.attempts[above].parent
        if above is None:
            profile = np.array([fmean(self.by_task[task]) for task in column])
        else:
            profile = self._profiles[above]
        for id_ in reversed(line):
            self._profiles[id_] = profile = profile.copy()
            for task, each in self._values[id_].items():
                inherited = INHERITED * profile[column[task]]
                profile[column[task]] = (inherited + sum(each.values())) / (INHERITED + len(each))
        return profile

    def result(self, attempt: int, score: Score, trials: Sequence[Trial], way: Direction) -> Result:
        """A variant's trials as one result, with the feedback of its worst tasks first."""
        cases = self.means(attempt)
        counted = [t for t in trials if self.has(attempt, t.task, t.repeat)]
        said = {
            t.task: t.outcome.reason if isinstance(t.outcome, Failure) else t.outcome.feedback
            for t in sorted(counted, key=lambda t: way.signed(cases[t.task]))
        }
        feedback = "\n\n".join(f"{task}: {text}" for task, text in said.items() if text)
        return Result(score, mean_metrics(counted), cases=cases, feedback=feedback[:MAX_FEEDBACK])


def mean_metrics(trials: Iterable[Trial]) -> Mapping[str, Any]:
    numbers = defaultdict(list)
    for outcome in (trial.outcome for trial in trials):
        for name, value in outcome.metrics.items() if isinstance(outcome, Result) else ():
            if isinstance(value, int | float):
                numbers[name].append(value)
    return {name: fmean(values) for name, values in numbers.items()}


def failing_score(on_task: Collection[float], on_any: Collection[float], way: Direction) -> float:
    """What a failed trial counts as, given the scores of those that did not fail.

    Where all lie in 0..1, it is the worse end. Otherwise it is one deviation beyond the worst.
    """
    if all(0 <= value <= 1 for value in on_any):
        return float(way is Direction.MINIMIZE)
    worst = min(map(way.signed, on_task or on_any))
    return way.signed(worst - (float(np.std(list(on_any))) or abs(worst)))
