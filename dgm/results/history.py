"""Reads a run's ledger as it stood at one moment, and makes the rows of `dgm history`."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from archive.evidence import Evidence, mean_metrics
from archive.ledger import Ledger
from archive.members import Archive
from archive.notes import FinalTest, ScorerRecord
from archive.records import (
    OUTDATED,
    ArchiveChange,
    Attempt,
    Commit,
    Estimate,
    Purpose,
    Result,
    Trial,
)
from archive.state import RuleError, SearchState
from archive.tree import Tree
from dgm.engine.final.verdict import FinalTrials, last_test
from dgm.engine.statistics import student_interval
from dgm.engine.trials import comparable_scores
from dgm.errors import InputError
from dgm.results.kept import Kept, best_kept, kept_by
from dgm.settings.schema import Settings

if TYPE_CHECKING:
    import networkx as nx


Metrics = dict[str, Any]


class AttemptRow(NamedTuple):
    """Holds a line of `dgm history --json`. `stage` and `reason` are those of a failure."""

    id: int
    parent: int | None
    parents: list[int]
    generation: int
    status: str
    stage: str | None
    reason: str | None
    score: float | None
    score_stage: int | None
    metrics: Metrics
    tree: str | None
    in_archive: bool
    evicted_at: int | None
    eviction_reason: str | None
    duplicate_of: int | None
    title: str
    mutator: str
    score_low: float | None
    score_high: float | None
    trials: int
    move: str | None
    lesson: str | None
    origin: str | None


def score_columns(
    estimate: Estimate | None,
) -> tuple[float | None, float | None, float | None, int]:
    """Return a score, its two bounds and its number of trials, as tables have them."""
    return (estimate.score.value, *estimate[1:]) if estimate else (None, None, None, 0)


class History:
    """Holds the search state and what only readers need. `refresh` catches up with a live run.

    It closes the ledger when it is no longer in use.

    Attributes:
        folder: where the run is, or None if it is kept in memory.
        changes: what each attempt did to the archive, in the order they were committed.
        trials_by: for each attempt, the trials that the search had used when it was committed.
    """

    def __init__(self, ledger: Ledger, folder: Path | None = None) -> None:
        self.ledger, self.folder = ledger, folder and folder.resolve()
        self._state = self._empty_state()
        self.lineage, self.archive = self._state.lineage, self._state.archive
        self.changes: dict[int, ArchiveChange] = {}
        self.trials_by: dict[int, int] = {}
        self._updates = self._spent = 0
        score = self.settings.score
        self._is_noisy, self._objectives = score.noisy, score.objectives
        self._last_evictions: dict[int, tuple[int, str]] = {}
        weakref.finalize(self, ledger.close)

    @property
    def settings(self) -> Settings:
        """These are the settings of the run's last start, with any noise that it has found."""
        return Settings.of(self.ledger, self._state)

    @property
    def final_test(self) -> FinalTest | None:
        return last_test(self.ledger, self._state)

    def final_trials(self) -> FinalTrials:
        """Read the final trials of the winner and the seed. The run must have a best."""
        return FinalTrials(self.ledger, self._state, self.settings.score)

    @property
    def scorer(self) -> str | None:
        """The version of the scorer whose trials count, or None if that has never changed."""
        return self._state.scorer

    @property
    def evidence(self) -> Evidence:
        return self._state.evidence

    @property
    def scores_are_means(self) -> bool:
        """Whether a score is a mean over named tasks or noisy repeats, and not one measurement."""
        return bool(self.ledger.read(ScorerRecord).tasks or self.settings.score.noisy)

    def refresh(self) -> History:
        known = len(self.lineage.attempts), self._updates
        for commit in self.ledger.commits(*known):
            try:
                self._state.apply(commit)
            except RuleError as error:
                raise InputError(f"the run is damaged: {error}. See `dgm verify`.") from error
            self._updates += commit.update is not None
            self._spent += commit.spent
            if attempt := commit.attempt:
                self.changes[attempt.id], self.trials_by[attempt.id] = commit.change, self._spent
                evictions = commit.change.evictions
                self._last_evictions |= {e.member: (attempt.id, e.reason) for e in evictions}
        return self

    def best(self) -> int:
        if not self.lineage.records:
            raise InputError("this run has no best yet, since its seed has not been scored")
        return self.lineage.best.id

    def ranked(self) -> list[int]:
        """List the scored attempts: the winner, and then the others from best to worst."""
        key, scored = self.lineage.direction.key, self.lineage.scored
        ranked = sorted(scored, key=lambda id_: key(scored[id_].score), reverse=True)
        return list(dict.fromkeys([self.best(), *ranked])) if ranked else []

    def attempt(self, id: int) -> Attempt:
        if id not in self.lineage.attempts:
            raise InputError(f"this run has no attempt {id!r}; `dgm history` lists them")
        return self.lineage.attempts[id]

    def tree(self, id: int) -> Tree:
        tree = self.attempt(id).tree
        if tree is None:
            raise InputError(f"attempt {id} failed before it had any files")
        return self.ledger.content.get(tree).bare

    def kept(self, id: int) -> Kept | None:
        """Return what an attempt has left in $DGM_KEEP, if anything."""
        return kept_by(self.ledger, self._state, self.attempt(id).id)

    def best_kept(self) -> Kept | None:
        return best_kept(self.ledger, self._state)

    def inherits(self, id: int) -> bool:
        """Return whether an attempt was scored with files that its ancestors had kept."""
        tree = self.attempt(id).tree
        return bool(tree and self.ledger.content.get(tree).inherited)

    def replay(self) -> Iterator[tuple[int, Archive]]:
        """Yield each attempt and the archive after it, oldest first.

        Each step changes that archive in place.
        """
        state = self._empty_state()
        for attempt, change in self.changes.items():
            state.apply(Commit(self.lineage.attempts[attempt], change))
            yield attempt, state.archive

    def graph(self) -> nx.DiGraph[int]:
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for row in self.rows():
            graph.add_node(row["id"], **row)
            graph.add_edges_from((parent, row["id"]) for parent in row["parents"])
        return graph

    def trials(self, id: int, purpose: Purpose = Purpose.SEARCH) -> list[Trial]:
        """Return the trials that the present scorer gave to an attempt's content."""
        return self.ledger.trials(self.attempt(id).tree or "", purpose, self._state.scorer)

    def own_trials(self, id: int) -> list[Trial]:
        """Return an attempt's trials of every purpose. A duplicate has none of its own."""
        attempt = self.attempt(id)
        is_new = attempt.tree and attempt.original is None
        return (
            [trial for purpose in Purpose for trial in self.trials(id, purpose)] if is_new else []
        )

    def all_trials(self, in_flight: bool = False) -> Iterator[tuple[int, Trial]]:
        """Yield each trial, with the first attempt that had its content."""
        pending = {m.outcome: m.attempt for m in reversed(self.ledger.pending()) if in_flight}
        for trial in self.ledger.all_trials():
            attempt = self.lineage.first_with(trial.tree)
            if (attempt := pending.get(trial.tree) if attempt is None else attempt) is not None:
                yield attempt, trial

    def estimate(self, id: int, trials: list[Trial] | None = None) -> Estimate | None:
        """Return an attempt's score and interval, or None if it has none or it is outdated."""
        score = self.lineage.attempts[id].score
        if score is None or score.stage == OUTDATED:
            return None
        if id in self.lineage.estimates:
            return self.lineage.estimates[id]
        if not (self._is_noisy or self._state.noisy_after is not None):
            return Estimate(score, score.value, score.value, 1)
        own = [t for t in trials or self.trials(id) if not t.rival]
        values = [each.value for each in comparable_scores(own[1:] or own)]
        low, high = student_interval(values) or (None, None)
        return Estimate(score, low, high, len(values))

    def objectives(self, id: int) -> dict[str, float]:
        """Return an attempt's value for each objective, or nothing if it was not scored in full."""
        pairs = zip(self._objectives.items(), self.lineage.points.get(id, ()), strict=False)
        return {name: way.signed(value) + 0.0 for (name, way), value in pairs}

    def attempt_rows(self, ids: Iterable[int] | None = None) -> Iterator[AttemptRow]:
        """Return a row for each attempt, or for each of `ids`, in the order of their ids."""
        self._is_noisy, by_id = self.settings.score.noisy, self.lineage.attempts
        return (self._row(by_id[id_]) for id_ in sorted(by_id if ids is None else ids))

    def rows(self, ids: Iterable[int] | None = None) -> Iterator[dict[str, Any]]:
        """Return the rows of `attempt_rows` as dicts, for JSON."""
        return (row._asdict() for row in self.attempt_rows(ids))

    def _row(self, attempt: Attempt) -> AttemptRow:
        id_, failure = attempt.id, attempt.failure
        trials = self.trials(id_) if attempt.score else []
        estimate, is_member = self.estimate(id_, trials), id_ in self.archive
        score, low, high, count = score_columns(estimate)
        eviction = None if is_member else self._last_evictions.get(id_)
        evicted_at, eviction_reason = eviction or (None, None)
        return AttemptRow(
            id=id_,
            parent=attempt.parent,
            parents=list(attempt.parents),
            generation=self.lineage.generation[id_],
            status=attempt.status.value,
            stage=failure.stage if failure else None,
            reason=failure.reason if failure else None,
            score=score,
            score_stage=estimate.score.stage if estimate else None,
            metrics={**_metrics(trials), **self.objectives(id_)},
            tree=attempt.tree,
            in_archive=is_member,
            evicted_at=evicted_at,
            eviction_reason=eviction_reason,
            duplicate_of=attempt.original,
            title=attempt.title,
            mutator=attempt.mutator,
            score_low=low,
            score_high=high,
            trials=count,
            move=attempt.move.value if attempt.move else None,
            lesson=attempt.lesson,
            origin=attempt.origin.value if attempt.origin else None,
        )

    def _empty_state(self) -> SearchState:
        settings = Settings.of(self.ledger)
        return SearchState(self.ledger, settings.score.direction, settings.search.capacity)


def _metrics(trials: list[Trial]) -> Mapping[str, Any]:
    """Return the mean metrics over named tasks, or else the metrics of the first trial."""
    if trials and trials[0].task:
        return mean_metrics(trials)
    return trials[0].outcome.metrics if trials and isinstance(trials[0].outcome, Result) else {}
