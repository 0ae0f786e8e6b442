"""Defines `Run`, through which users read a run."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archive.diff import unified_diff
from archive.ledger import Ledger
from archive.tree import Files, Tree
from dgm import folders
from dgm.results.ablation.result import Ablation, ablation_of
from dgm.results.gain import FinalResult
from dgm.results.history import History
from dgm.results.status import status_of
from dgm.results.stepping_stones import ancestors
from dgm.results.summary import score_of, state
from dgm.results.tables import TABLES, beside_frame, grid_frame, table_of

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes


def open_run(path: str | os.PathLike[str] | None = None) -> Run:
    """Open a run read-only, also while it is running. The default is the newest under `.dgm/`."""
    found = folders.find_run(None if path is None else Path(path))
    return Run(folders.open_ledger(found), found)


def history_of(run: Run) -> History:
    """Return a run's history as it stands now. This is no method, since `Run` is public."""
    return run._history.refresh()


@dataclass(frozen=True)
class StoredVariant:
    """Holds one attempt's content. `score` and `holdout` are None where it has none."""

    id: int
    score: float | None
    holdout: float | None
    _tree: Tree = field(repr=False, compare=False)
    _history: History = field(repr=False, compare=False)

    @property
    def kept(self) -> dict[str, bytes]:
        """These are the files that it left in `$DGM_KEEP`, as bytes by path."""
        kept = self._history.kept(self.id)
        folder = self._history.ledger.content.kept(kept.folder if kept else "")
        return {path: file.data for path, file in folder.files()}

    @property
    def files(self) -> Files:
        """The files are text by path under `state/`.

        Bytes that are not UTF-8 appear as surrogate escapes.
        """
        return self._tree.texts()


class Run:
    """Reads a run. Each call reads the ledger as it stands then, so a live run stays current.

    Attributes:
        path: the run's folder, or None for a run that is kept in memory.
    """

    def __init__(self, ledger: Ledger, path: Path | None) -> None:
        self.path = path
        self._history = History(ledger, path)

    def __repr__(self) -> str:
        status = self.status()
        best = status["best"] and f", best {score_of(status, 'best')}"
        return f"<Run {status['name']}: {state(status)}{best or ''}>"

    def _repr_html_(self) -> str:
        from dgm.results.report.pages import notebook_cell

        return notebook_cell(self._history)

    @property
    def best(self) -> StoredVariant:
        """This is the winner, even if it has left the archive. Among equals, the first wins."""
        return self.variant(history_of(self).best())

    def variant(self, id: int) -> StoredVariant:
        """Return the content of any attempt that has one."""
        history = history_of(self)
        attempt, tree = history.attempt(id), history.tree(id)
        estimate, holdout = history.estimate(id), FinalResult(history).holdout(id)
        return StoredVariant(attempt.id, estimate and estimate.score.value, holdout, tree, history)

    def diff(self, a: int, b: int) -> str:
        """Return the change from the files of attempt `a` to those of `b`, as a unified diff."""
        history = history_of(self)
        return "".join(unified_diff(history.tree(a), history.tree(b)))

    def status(self) -> dict[str, Any]:
        """Return what `dgm status --json` prints."""
        return status_of(self._history)

    def attempts(self) -> pd.DataFrame:
        """Return a row for each attempt, with the columns of `dgm history` and its metrics."""
        return self._table("attempts")

    def evaluations(self) -> pd.DataFrame:
        """Return a row for each time a variant was scored, repeats and holdouts included."""
        return self._table("evaluations")

    def trials(self) -> pd.DataFrame:
        """Return a row for each trial, with its task, score, cost, feedback and trace."""
        return self._table("trials")

    def cases(self) -> pd.DataFrame:
        """Return a row for each case of each evaluation."""
        return self._table("cases")

    def evictions(self) -> pd.DataFrame:
        """Return a row for each time a variant was put out of the archive, with the reason."""
        return self._table("evictions")

    def costs(self) -> pd.DataFrame:
        """Return a row for each call to a model, with its tokens and cost."""
        return self._table("costs")

    def stepping_stones(self) -> pd.DataFrame:
        """Return the winner's ancestors that a greedy ratchet would have discarded."""
        return self._table("stepping_stones")

    def gain(self) -> pd.DataFrame:
        """Return a row for each pair of trials that the winner's gain over the seed rests on."""
        return self._table("gain")

    def steps(self) -> pd.DataFrame:
        """Return a row for each step to the winner, with its gain and the tasks that it turned."""
        return self._table("steps")

    def grid(self, ids: Iterable[int] | None = None) -> pd.DataFrame:
        """Return the mean score of each variant (row) on each task (column), or NaN if untried."""
        return grid_frame(history_of(self), ids)

    def side_by_side(self, a: int, b: int) -> pd.DataFrame:
        """Return a row for each task that `a` or `b` met, with the gain of `b` over `a`."""
        return beside_frame(history_of(self), a, b)

    def progress(self) -> pd.DataFrame:
        """Return the best score, cost, tokens, trials and time so far, after each attempt."""
        return self._table("progress")

    def spending(self) -> pd.DataFrame:
        """Return where the money, tokens and time went, by purpose and by the attempt's fate."""
        return self._table("spending")

    def ablation(self) -> Ablation:
        """Return what `dgm ablate` last found: which of the winner's edits mattered."""
        return ablation_of(history_of(self))

    def front(self) -> pd.DataFrame:
        """Return the attempts that no other beats on all of `score.objectives`, with values."""
        return self._table("front")

    def transfer(self) -> pd.DataFrame:
        """Return the old and new score of each variant that came from an earlier run."""
        return self._table("transfer")

    def ancestry(self, id: int | None = None) -> pd.DataFrame:
        """Return the rows of `attempts()` from the seed to an attempt, by default the winner."""
        last = self.best.id if id is None else history_of(self).attempt(id).id
        return self._rows_of(ancestors(self._history.lineage, last))

    def archive(self, at: int | None = None) -> pd.DataFrame:
        """Return the rows of `attempts()` for the archive's members after attempt `at`, or now."""
        if at is None:
            return self._rows_of(history_of(self).archive)
        moment = history_of(self).attempt(at).id
        return self._rows_of(next(ids for id_, ids in self._history.replay() if id_ == moment))

    def lineage(self) -> nx.DiGraph[int]:
        """Return the family tree as a graph, with edges from parent to child.

        Nodes are attempt ids, with their rows as attributes.
        """
        return history_of(self).graph()

    def plot(
        self, kind: str = "lineage", *, ax: Axes | None = None, ids: Iterable[int] | None = None
    ) -> Axes:
        """Draw any kind of `dgm plot`. `ids` chooses the variants of `grid` and `scores`."""
        from dgm.results.plots.kinds import plot
        from dgm.results.scene import Scene

        return plot(Scene(history_of(self)), kind, ax, ids)

    def report(self, to: str | os.PathLike[str]) -> None:
        """Write one HTML file that works offline, as `dgm report` does."""
        from dgm.results.report.pages import run_page, write_page

        write_page(Path(to), run_page(self._history))

    def export(
        self,
        to: str | os.PathLike[str],
        format: str | None = None,
        *,
        id: int | None = None,
        force: bool = False,
    ) -> None:
        """Export as `dgm export` does. By default, the winner's files go into the folder `to`."""
        from dgm.results.export.formats import export

        export(history_of(self), os.fspath(to), format, id, force)

    def _table(self, name: str) -> pd.DataFrame:
        table = table_of(self._history, name)
        return table.frame(table.rows(history_of(self)))

    def _rows_of(self, ids: Iterable[int]) -> pd.DataFrame:
        return TABLES["attempts"].frame(self._history.attempt_rows(ids))
