"""A run, opened for reading."""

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
from dgm.results.gain import FreshTrials
from dgm.results.history import History
from dgm.results.overview import saved_overview
from dgm.results.status import status_of
from dgm.results.stepping_stones import ancestors
from dgm.results.summary import score_of
from dgm.results.tables import TABLES, beside_frame, grid_frame, table_of

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes


def open_run(path: str | os.PathLike[str] | None = None) -> Run:
    """Open a run read-only, also while it is running. By default, the newest under `.dgm/`."""
    found = folders.find_run(None if path is None else Path(path))
    return Run(folders.open_ledger(found), found)


def history_of(run: Run) -> History:
    """The run as it stands now, for dgm's own readers. It is kept off Run, whose members last."""
    return run._history.refresh()


def unread_history(run: Run) -> History:
    """The same, for a reader that may need none of its attempts."""
    return run._history


@dataclass(frozen=True)
class Variant:
    """One attempt's content. `score` and `holdout` are None where it has none."""

    id: int
    score: float | None
    holdout: float | None
    _tree: Tree = field(repr=False, compare=False)

    @property
    def files(self) -> Files:
        """Text by path under `state/`. Bytes that are not UTF-8 appear as surrogate escapes."""
        return self._tree.texts()


class Run:
    """Each call reads the ledger as it stands then, so a live run stays current.

    Attributes:
        path: the run's folder, or None for a run that is kept in memory.
    """

    def __init__(self, ledger: Ledger, path: Path | None) -> None:
        self.path = path
        self._history = History(ledger, path)

    def __repr__(self) -> str:
        status = self.status()
        best = status["best"] and f", best {score_of(status, 'best')}"
        return (
            f"<Run {status['name']}: {status['state']}, {status['attempts']} attempts{best or ''}>"
        )

    def _repr_html_(self) -> str:
        from dgm.results.report.pages import notebook_cell

        return notebook_cell(self._history)

    @property
    def best(self) -> Variant:
        """The winner, whether or not it is still in the archive. Of equals it is the first."""
        return self.variant(history_of(self).best())

    def variant(self, id: int) -> Variant:
        """The content of any attempt that has one."""
        history = history_of(self)
        attempt, tree = history.attempt(id), history.tree(id)
        estimate, holdout = history.estimate(id), FreshTrials(history).holdout(id)
        return Variant(attempt.id, estimate and estimate.score.value, holdout, tree)

    def diff(self, a: int, b: int) -> str:
        """The change from the files of attempt `a` to those of attempt `b`, as a unified diff."""
        history = history_of(self)
        return "".join(unified_diff(history.tree(a), history.tree(b)))

    def status(self) -> dict[str, Any]:
        """What `dgm status --json` prints."""
        saved = saved_overview(self._history)
        is_exact = saved and saved["status"]["state"] != "running"
        return dict(saved["status"]) if saved and is_exact else status_of(self._history)

    def attempts(self) -> pd.DataFrame:
        """A row for each attempt, with the columns of `dgm history` and one for each metric."""
        return self._table("attempts")

    def evaluations(self) -> pd.DataFrame:
        """A row for each time a variant was gated and scored, repeats and holdouts included."""
        return self._table("evaluations")

    def trials(self) -> pd.DataFrame:
        """A row for each time a variant met a task, with its score, cost, feedback and trace."""
        return self._table("trials")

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

    def gain(self) -> pd.DataFrame:
        """The winner beside the seed: a row for each pair of trials that the gain rests on."""
        return self._table("gain")

    def steps(self) -> pd.DataFrame:
        """A row for each step to the winner: its gain or dip, and the tasks it solved and broke."""
        return self._table("steps")

    def grid(self, ids: Iterable[int] | None = None) -> pd.DataFrame:
        """Mean scores, with a row for each variant and a column for each task. NaN is untried."""
        return grid_frame(history_of(self), ids)

    def side_by_side(self, a: int, b: int) -> pd.DataFrame:
        """A row for each task that either of two attempts met, with the gain of `b` over `a`."""
        return beside_frame(history_of(self), a, b)

    def progress(self) -> pd.DataFrame:
        """For each attempt, the best score so far and the cost, tokens, trials and time so far."""
        return self._table("progress")

    def spending(self) -> pd.DataFrame:
        """Where the money, tokens and time went, by purpose and by what came of the attempt."""
        return self._table("spending")

    def ablation(self) -> Ablation:
        """What `dgm ablate` last found: which of the winner's edits mattered."""
        return ablation_of(history_of(self))

    def front(self) -> pd.DataFrame:
        """The attempts that no other beats on all of `score.objectives`, with their values."""
        return self._table("front")

    def transfer(self) -> pd.DataFrame:
        """A row for each variant of the run that this one started from: its old and new score."""
        return self._table("transfer")

    def ancestry(self, id: int | None = None) -> pd.DataFrame:
        """The rows of `attempts()` that lead from the seed to an attempt, by default the winner."""
        last = self.best.id if id is None else history_of(self).attempt(id).id
        return self._rows_of(ancestors(self._history.lineage, last))

    def archive(self, at: int | None = None) -> pd.DataFrame:
        """The rows of `attempts()` for the archive's members just after attempt `at`, or now."""
        if at is None:
            return self._rows_of(history_of(self).archive)
        moment = history_of(self).attempt(at).id
        return self._rows_of(next(ids for id_, ids in self._history.replay() if id_ == moment))

    def lineage(self) -> nx.DiGraph[int]:
        """Edges go from parent to child. Nodes are attempt ids, with their rows as attributes."""
        return history_of(self).graph()

    def plot(
        self, kind: str = "lineage", *, ax: Axes | None = None, ids: Iterable[int] | None = None
    ) -> Axes:
        """Draw any kind of `dgm plot`. `ids` chooses the variants of `grid` and `scores`."""
        from dgm.results.plots.kinds import plot
        from dgm.results.scene import Scene

        return plot(Scene(history_of(self)), kind, ax, ids)

    def report(self, to: str | os.PathLike[str]) -> None:
        """As `dgm report`: write one HTML file that works offline."""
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
        """As `dgm export`: by default, write the winner's files into the folder `to`."""
        from dgm.results.export.formats import export

        export(history_of(self), os.fspath(to), format, id, force)

    def _table(self, name: str) -> pd.DataFrame:
        table = table_of(self._history, name)
        return table.frame(table.rows(history_of(self)))

    def _rows_of(self, ids: Iterable[int]) -> pd.DataFrame:
        return TABLES["attempts"].frame(self._history.attempt_rows(ids))
