"""A run, opened for reading."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archive.ledger import Ledger
from archive.records import Purpose, Score, Status
from dgm.analysis import noise
from dgm.analysis.diff import unified_diff
from dgm.analysis.history import History
from dgm.analysis.stepping_stones import ancestors
from dgm.analysis.tables import TABLES, attempt_rows
from dgm.engine import folder
from dgm.engine.evaluations import comparable_scores, pooled
from dgm.errors import InputError
from dgm.variants import Variant

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes


def open_run(path: str | os.PathLike[str] | None = None) -> Run:
    """Open a run read-only, also while it is running. By default, the newest under `.dgm/`."""
    found = folder.find_run(None if path is None else Path(path))
    return Run(folder.open_ledger(found), found)


def history_of(run: Run) -> History:
    """The run as it stands now, for dgm's own readers. It is kept off Run, whose members last."""
    run._history.refresh()
    return run._history


class Run:
    """Each call reads the ledger as it stands then, so a live run stays current.

    Attributes:
        path: the run's folder, or None for a run that is kept in memory.
    """

    def __init__(self, ledger: Ledger, path: Path | None) -> None:
        self.path = path
        self._location = path and path.resolve()
        self._ledger = ledger
        self._history = History(ledger)

    def __repr__(self) -> str:
        status = self.status()
        best = status["best"] and f", best {status['best']['score']:.6g}"
        return (
            f"<Run {status['name']}: {status['state']}, {status['attempts']} attempts{best or ''}>"
        )

    def _repr_html_(self) -> str:
        from dgm.report.pages import notebook_cell

        return notebook_cell(self)

    @property
    def best(self) -> Variant:
        """The first variant to reach the best score, whether or not it is still in the archive."""
        lineage = history_of(self).lineage
        if not lineage.records:
            raise InputError("this run has no best yet, since its seed has not been scored")
        return self.variant(lineage.best.id)

    def variant(self, id: int) -> Variant:
        """The content of any attempt that has one."""
        history = history_of(self)
        attempt, tree = history.attempt(id), history.tree(id)
        score = attempt.score.value if attempt.score else None
        return Variant(attempt.id, score, self._holdout(tree.hash), tree)

    def diff(self, a: int, b: int) -> str:
        """The change from the files of attempt `a` to those of attempt `b`, as a unified diff."""
        history = history_of(self)
        return "".join(unified_diff(history.tree(a), history.tree(b)))

    def status(self) -> dict[str, Any]:
        """What `dgm status --json` prints."""
        # Looked at first: a writer notes how it ended before it lets go.
        alive = self._location is not None and folder.has_writer(self._location)
        with self._ledger.snapshot():
            history, note, settings = history_of(self), self._ledger.note, self._history.settings
            lineage, state = history.lineage, note("state")
            attempts, spending = lineage.attempts.values(), self._ledger.spending()
            return {
                "name": settings.name,
                "state": "running" if alive else "interrupted" if state == "running" else state,
                "stopped_by": note("stopped_by"),
                "error": note("error"),
                "attempts": max(0, len(attempts) - 1),
                "duplicates": sum(attempt.status is Status.DUPLICATE for attempt in attempts),
                "failures": dict(Counter(a.failure.stage for a in attempts if a.failure)),
                "archive": len(history.members),
                "seconds": self._ledger.running_time(),
                "tokens": spending.tokens,
                "cost": spending.cost,
                "sandbox": note("sandbox"),
                "best": self._standing(lineage.best.id) if lineage.records else None,
                "seed": self._standing(0) if lineage.records else None,
                "improved": self._improved() if lineage.records else None,
                "accepted_changes": note("accepted_changes") or [],
                "settings": settings.to_json(),
                "versions": note("versions"),
            }

    def attempts(self) -> pd.DataFrame:
        """A row for each attempt, with the columns of `dgm history`."""
        return self._table("attempts")

    def evaluations(self) -> pd.DataFrame:
        """A row for each time a variant was gated and scored, repeats and holdouts included."""
        return self._table("evaluations")

    def cases(self) -> pd.DataFrame:
        """A row for each case of each evaluation."""
        return self._table("cases")

    def evictions(self) -> pd.DataFrame:
        """A row for each time a variant was put out of the archive, with the reason."""
        return self._table("evictions")

    def costs(self) -> pd.DataFrame:
        """A row for each call to a model, with its tokens and cost."""
        return self._table("costs")

    def stepping_stones(self) -> pd.DataFrame:
        """The winner's ancestors that a greedy ratchet would have discarded."""
        return self._table("stepping_stones")

    def ancestry(self, id: int | None = None) -> pd.DataFrame:
        """The rows of `attempts()` that lead from the seed to an attempt, by default the winner."""
        last = self.best.id if id is None else history_of(self).attempt(id).id
        return self._rows_of(ancestors(self._history.lineage, last))

    def archive(self, at: int | None = None) -> pd.DataFrame:
        """The rows of `attempts()` for the archive's members just after attempt `at`, or now."""
        if at is None:
            return self._rows_of(history_of(self).members)
        moment = history_of(self).attempt(at).id
        return self._rows_of(next(ids for id_, ids in self._history.replay() if id_ == moment))

    def lineage(self) -> nx.DiGraph[int]:
        """Edges go from parent to child. Nodes are attempt ids, with their rows as attributes."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for row in history_of(self).rows():
            graph.add_node(row["id"], **row)
            graph.add_edges_from((parent, row["id"]) for parent in row["parents"])
        return graph

    def plot(self, kind: str = "lineage", *, ax: Axes | None = None) -> Axes:
        """Draw `lineage`, `progress`, `diversity`, `behavior` or `failures`, on `ax` if given."""
        from dgm.plots.kinds import plot

        return plot(self, kind, ax)

    def report(self, to: str | os.PathLike[str]) -> None:
        """As `dgm report`: write one HTML file that works offline."""
        from dgm.report.pages import run_page, write_page

        write_page(Path(to), run_page(self))

    def export(
        self,
        to: str | os.PathLike[str],
        format: str | None = None,
        *,
        id: int | None = None,
        force: bool = False,
    ) -> None:
        """As `dgm export`: by default, write the winner's files into the folder `to`."""
        from dgm.export.formats import export

        export(self, os.fspath(to), format, id, force)

    def _table(self, name: str) -> pd.DataFrame:
        table = TABLES[name]
        return table.frame(table.rows(history_of(self)))

    def _rows_of(self, ids: Iterable[int]) -> pd.DataFrame:
        return TABLES["attempts"].frame(attempt_rows(self._history, ids))

    def _holdout(self, tree: str) -> float | None:
        evaluations = self._ledger.evaluations(tree, Purpose.HOLDOUT)
        outcome = pooled(evaluations) if evaluations else None
        return outcome.value if isinstance(outcome, Score) else None

    def _confirmations(self, id: int) -> list[Score]:
        tree = self._history.lineage.scored[id].tree
        return comparable_scores(self._ledger.evaluations(tree, Purpose.CONFIRM))

    def _standing(self, id: int) -> dict[str, Any]:
        member = self._history.lineage.scored[id]
        standing = {"id": id, "score": member.score.value, "holdout": self._holdout(member.tree)}
        standing["score_stage"] = member.score.stage
        if not self._history.settings.score.noisy:
            return standing
        repeats = comparable_scores(self._ledger.evaluations(member.tree)[1:])
        confirmed = noise.estimate(self._confirmations(id))
        return {**standing, "repeats": noise.estimate(repeats), "confirmed": confirmed}

    def _improved(self) -> bool | None:
        """Whether the best beats the seed. Under noise only the final re-scoring can tell."""
        lineage = self._history.lineage
        if not self._history.settings.score.noisy:
            return lineage.best.id != 0
        winner = self._confirmations(lineage.best.id)
        return noise.improved(winner, self._confirmations(0), lineage.direction) if winner else None
