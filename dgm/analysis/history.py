"""A run's ledger as it stood at one moment, and the rows of `dgm history`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Direction, Purpose, Result

COLUMNS = (
    "id",
    "parent",
    "parents",
    "generation",
    "status",
    "stage",
    "reason",
    "score",
    "score_stage",
    "metrics",
    "tree",
    "in_archive",
    "evicted_at",
    "eviction_reason",
    "duplicate_of",
    "title",
)


class History:
    """The fold of the ledger that readers need. `refresh` takes in what a live run has added.

    Attributes:
        members: the ids now in the archive.
        evicted: for each variant that is out of it, the attempt that put it out last, and why.
    """

    def __init__(self, ledger: Ledger, direction: Direction) -> None:
        self._ledger = ledger
        self.lineage = Lineage(direction)
        self.members: set[int] = set()
        self.evicted: dict[int, tuple[int, str]] = {}

    def refresh(self) -> None:
        for attempt, turnover in self._ledger.entries(skip=len(self.lineage.attempts)):
            self.lineage.add(attempt)
            if turnover.admitted is not None:
                self.members.add(turnover.admitted)
                self.evicted.pop(turnover.admitted, None)
            for eviction in turnover.evictions:
                self.members.discard(eviction.member)
                self.evicted[eviction.member] = attempt.id, eviction.reason

    def rows(self) -> Iterator[dict[str, Any]]:
        """A row for each attempt, by id."""
        metrics = {
            e.tree: e.outcome.metrics
            for e in self._ledger.all_evaluations()
            if (e.purpose, e.repeat) == (Purpose.SEARCH, 0) and isinstance(e.outcome, Result)
        }
        for _, attempt in sorted(self.lineage.attempts.items()):
            yield self.row(attempt, metrics.get(attempt.tree or "") if attempt.score else None)

    def row(self, attempt: Attempt, metrics: Any) -> dict[str, Any]:
        failure = attempt.failure
        values = (
            attempt.id,
            attempt.parent,
            list(attempt.parents),
            self.lineage.generation[attempt.id],
            attempt.status.value,
            *((failure.stage, failure.reason) if failure else (None, None)),
            *(attempt.score or (None, None)),
            metrics or {},
            attempt.tree,
            attempt.id in self.members,
            *self.evicted.get(attempt.id, (None, None)),
            attempt.original,
            attempt.title,
        )
        return dict(zip(COLUMNS, values, strict=True))
