"""A run's ledger as it stood at one moment, and the rows of `dgm history`."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archive.ledger import Ledger
from archive.members import Archive
from archive.records import ArchiveChange, Attempt, Evaluation, Purpose, Result
from archive.state import RuleError, SearchState
from archive.tree import Tree
from dgm.errors import InputError
from dgm.settings.schema import Settings

if TYPE_CHECKING:
    import networkx as nx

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
    """The search state, and what only readers need. `refresh` takes in what a live run has added.

    It closes the ledger when it is no longer in use.

    Attributes:
        folder: where the run is, or None if it is kept in memory.
        changes: what each attempt did to the archive, in the order they were committed.
    """

    def __init__(self, ledger: Ledger, folder: Path | None = None) -> None:
        self.ledger, self.folder = ledger, folder and folder.resolve()
        self._state = self._empty_state()
        self.lineage, self.archive = self._state.lineage, self._state.archive
        self.changes: dict[int, ArchiveChange] = {}
        self._last_evictions: dict[int, tuple[int, str]] = {}
        weakref.finalize(self, ledger.close)

    @property
    def settings(self) -> Settings:
        """Those with which it was last started or resumed."""
        return Settings.of(self.ledger)

    def refresh(self) -> History:
        for attempt, change in self.ledger.entries(skip=len(self.lineage.attempts)):
            try:
                self._state.apply(attempt, change)
            except RuleError as error:
                raise InputError(f"the run is damaged: {error}. See `dgm verify`.") from error
            self.changes[attempt.id] = change
            self._last_evictions |= {e.member: (attempt.id, e.reason) for e in change.evictions}
        return self

    def best(self) -> int:
        if not self.lineage.records:
            raise InputError("this run has no best yet, since its seed has not been scored")
        return self.lineage.best.id

    def eviction(self, id: int) -> tuple[int, str] | None:
        """If it is out of the archive, the attempt that put it out last, and why."""
        return None if id in self.archive else self._last_evictions.get(id)

    def attempt(self, id: int) -> Attempt:
        if id not in self.lineage.attempts:
            raise InputError(f"this run has no attempt {id!r}; `dgm history` lists them")
        return self.lineage.attempts[id]

    def tree(self, id: int) -> Tree:
        tree = self.attempt(id).tree
        if tree is None:
            raise InputError(f"attempt {id} failed before it had any files")
        return self.ledger.content.get(tree)

    def replay(self) -> Iterator[tuple[int, Archive]]:
        """Each attempt with the archive after it, oldest first. The next step changes that."""
        state = self._empty_state()
        for attempt, change in self.changes.items():
            state.apply(self.lineage.attempts[attempt], change)
            yield attempt, state.archive

    def graph(self) -> nx.DiGraph[int]:
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for row in self.rows():
            graph.add_node(row["id"], **row)
            graph.add_edges_from((parent, row["id"]) for parent in row["parents"])
        return graph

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
            attempt.id in self.archive,
            *(self.eviction(attempt.id) or (None, None)),
            attempt.original,
            attempt.title,
            attempt.mutator,
        )
        return dict(zip(COLUMNS, values, strict=True))

    def _empty_state(self) -> SearchState:
        settings = self.settings
        return SearchState(self.ledger, settings.score.direction, settings.search.capacity)
