"""What each variant scored on each task. Where a scorer has no tasks, its cases stand in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from archive.evidence import failing_score
from archive.records import Purpose, Result
from dgm.results.history import History

Cells = dict[str, list[float]]
"""One variant's scores by task. A task that it never met is missing."""


class Beside(NamedTuple):
    """Two variants on one task. `gain` is above 0 where the second did better."""

    task: str
    held_out: bool
    score_a: float | None
    score_b: float | None
    trials_a: int
    trials_b: int
    gain: float | None


class Grid:
    """A failed trial counts as a bad score, as it does in the search."""

    def __init__(self, history: History) -> None:
        self._history, self._direction = history, history.lineage.direction
        self.has_tasks = bool(history.evidence.by_task)
        self._rows: dict[int, Cells] = {}
        self._held_out: set[str] = set()

    def row(self, id: int) -> Cells:
        """A duplicate has that of its original."""
        original = self._history.attempt(id).original
        id = id if original is None else original
        if id not in self._rows:
            is_scored = id in self._history.lineage.scored
            read = self._trials if self.has_tasks else self._cases
            self._rows[id] = read(id) if is_scored else {}
        return self._rows[id]

    def means(self, id: int) -> dict[str, float]:
        return {task: fmean(scores) for task, scores in self.row(id).items()}

    def is_held_out(self, task: str) -> bool:
        """Of a task in a row that has been read."""
        return task in self._held_out

    def tasks(self, ids: Iterable[int]) -> list[str]:
        """Those that any of these met: the best scored first, and the held-out ones last."""
        scores: Cells = {}
        for id_ in ids:
            for task, mean in self.means(id_).items():
                scores.setdefault(task, []).append(self._direction.signed(mean))
        return sorted(scores, key=lambda t: (t in self._held_out, -fmean(scores[t]), t))

    def beside(self, a: int, b: int) -> Iterator[Beside]:
        """From the second's greatest gain to its greatest loss, and then what only one met."""
        first, second, found = self.means(a), self.means(b), []
        for task in self.tasks([a, b]):
            is_shared = task in first and task in second
            gain = self._direction.signed(second[task] - first[task]) + 0.0 if is_shared else None
            counts = len(self.row(a).get(task, ())), len(self.row(b).get(task, ()))
            scores = first.get(task), second.get(task)
            found.append(Beside(task, task in self._held_out, *scores, *counts, gain))
        yield from sorted(found, key=lambda row: (row.gain is None, -(row.gain or 0)))

    def solved_and_broken(self, rows: Sequence[Beside]) -> tuple[list[str], list[str]]:
        """The tasks that the second newly solved, and those that it broke.

        To solve a task is to pass most of its trials. Where scores are not passes and failures,
        any gain or loss counts.
        """
        scored = [(r.task, r.gain, r.score_a or 0, r.score_b or 0) for r in rows if r.gain]
        moved = [(t, g) for t, g, a, b in scored if not self.is_binary or (a - 0.5) * (b - 0.5) < 0]
        return [task for task, gain in moved if gain > 0], [t for t, gain in moved if gain < 0]

    @cached_property
    def is_binary(self) -> bool:
        """Whether every trial is a pass or a failure."""
        history = self._history
        rows = (
            [history.evidence.by_task] if self.has_tasks else map(self.row, history.lineage.scored)
        )
        return all(score in (0, 1) for row in rows for each in row.values() for score in each)

    def _cases(self, id: int) -> Cells:
        cases = self._history.archive.result(id).cases
        return {case: [value] for case, value in cases.items() if value is not None}

    def _trials(self, id: int) -> Cells:
        history, evidence = self._history, self._history.evidence
        cells = {task: [*evidence.repeats(id, task).values()] for task in evidence.means(id)}
        for trial in history.trials(id, Purpose.CONFIRM) + history.trials(id, Purpose.HOLDOUT):
            outcome = trial.outcome
            score = outcome.score.value if isinstance(outcome, Result) else self._failing
            cells.setdefault(trial.task, []).append(score)
            if trial.purpose is Purpose.HOLDOUT:
                self._held_out.add(trial.task)
        return cells

    @cached_property
    def _failing(self) -> float:
        usual = [sorted(each)[len(each) // 2] for each in self._history.evidence.by_task.values()]
        return failing_score((), usual, self._direction)
