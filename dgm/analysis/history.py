"""A run's ledger as it stood at one moment, and the rows of `dgm history`."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Evaluation, Purpose, Result, Turnover
from archive.tree import Tree
from dgm.engine.sitting import stored_settings
from dgm.errors import InputError
from dgm.settings import Settings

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
    "mutator",
)


class History:
    """The fold of the ledger that readers need. `refresh` takes in what a live run has added.

    It closes the ledger when it is no longer in use.

    Attributes:
        members: the ids now in the archive.
        evicted: for each variant that is out of it, the attempt that put it out last, and why.
        turnovers: what each attempt did to the archive, in the order they were committed.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.lineage = Lineage(self.settings.score.direction)
        self.members: set[int] = set()
        self.evicted: dict[int, tuple[int, str]] = {}
        self.turnovers: dict[int, Turnover] = {}
        weakref.finalize(self, ledger.close)

    @property
    def settings(self) -> Settings:
        """Those of the latest sitting."""
        return stored_settings(self.ledger)

    def refresh(self) -> None:
        for attempt, turnover in self.ledger.entries(skip=len(self.lineage.attempts)):
            self.lineage.add(attempt)
            self.turnovers[attempt.id] = turnover
            if turnover.admitted is not None:
                self.members.add(turnover.admitted)
                self.evicted.pop(turnover.admitted, None)
            for eviction in turnover.evictions:
                self.members.discard(eviction.member)
                self.evicted[eviction.member] = attempt.id, eviction.reason

    def attempt(self, id: int) -> Attempt:
        if id not in self.lineage.attempts:
            raise InputError(f"this run has no attempt {id!r}; `dgm history` lists them")
        return self.lineage.attempts[id]

    def tree(self, id: int) -> Tree:
        tree = self.attempt(id).tree
        if tree is None:
            raise InputError(f"attempt {id} failed before it had any files")
        return self.ledger.content.get(tree)

    def replay(self) -> Iterator[tuple[int, Collection[int]]]:
        """Each attempt with the members after it, oldest first. The next step changes the view."""
        members: dict[int, None] = {}
        for attempt, turnover in self.turnovers.items():
            if turnover.admitted is not None:
                members[turnover.admitted] = None
            for eviction in turnover.evictions:
                del members[eviction.member]
            yield attempt, members.keys()

    def evaluations(self) -> Iterator[tuple[int, Evaluation]]:
        """Each evaluation, with the first attempt that had its content. Those in flight wait."""
        for evaluation in self.ledger.all_evaluations():
            if (attempt := self.lineage.first_with(evaluation.tree)) is not None:
                yield attempt, evaluation

    def rows(self, ids: Iterable[int] | None = None) -> Iterator[dict[str, Any]]:
        """A row for each attempt, or for each of these, by id."""
        by_id = self.lineage.attempts
        attempts = [by_id[id_] for id_ in sorted(by_id if ids is None else ids)]
        evaluations = self.ledger.all_evaluations()
        if ids is not None:
            evaluations = (e for a in attempts for e in self.ledger.evaluations(a.tree or ""))
        metrics = {
            e.tree: e.outcome.metrics
            for e in evaluations
            if (e.purpose, e.repeat) == (Purpose.SEARCH, 0) and isinstance(e.outcome, Result)
        }
        for attempt in attempts:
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
            attempt.mutator,
        )
        return dict(zip(COLUMNS, values, strict=True))
