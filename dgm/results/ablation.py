"""Which of the winner's edits mattered: what `dgm ablate` found, opened for reading.

`stored_ablation(history)` gives the run's latest Ablation, or None, and `ablation_of(history)`
raises an InputError that says how to make one. For a page, `cells()` is a header and a row for each
edit, `edits` holds their diffs in the same order, and `heading`, `notes` and `verdict` are
sentences. All of that is plain text, not HTML. `table()` is a DataFrame, and `plot(ax)` draws.
"""

from __future__ import annotations

import html
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from archive.diff import unified_diff
from archive.ledger import Ledger
from archive.tree import Files, Tree
from dgm import folders
from dgm.errors import InputError
from dgm.results import ablation_wording as wording
from dgm.results.ablation_findings import EditFinding, Findings
from dgm.results.history import History
from dgm.text import one_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FOLDER = NOTE = "ablation"
"""An ablation has a ledger of its own in this folder of the run, so the run's is never written."""
IN_MEMORY: WeakKeyDictionary[History, Ledger] = WeakKeyDictionary()
"""Those ledgers, for runs that have no folder."""

_MOST_DRAWN = 20
_LOOKS = {"helps": ("#0072b2", "o"), "hurts": ("#d55e00", "s")}


def stored_ablation(history: History) -> Ablation | None:
    if history.folder and folders.is_run(history.folder / FOLDER):
        with closing(folders.open_ledger(history.folder / FOLDER)) as ledger:
            return _read(history, ledger)
    return _read(history, IN_MEMORY[history]) if history in IN_MEMORY else None


def ablation_of(history: History) -> Ablation:
    if found := stored_ablation(history):
        return found
    raise InputError("this run has no ablation; make one with `dgm ablate` or dgm.ablate")


def _read(history: History, ledger: Ledger) -> Ablation | None:
    if not (noted := ledger.note(NOTE)):
        return None
    findings = Findings.model_validate(noted)
    return Ablation(history, findings, ledger.content.get(findings.smallest.tree))


class Ablation:
    """What each of the winner's edits adds, and the smallest variant found that keeps the gain."""

    def __init__(self, history: History, findings: Findings, smallest: Tree) -> None:
        self._history, self._found, self._smallest = history, findings, smallest

    @property
    def verdict(self) -> str:
        """What the smallest variant holds, and what is known of its gain."""
        is_outdated = self._history.refresh().best() != self._found.winner
        return wording.verdict(self._found, is_outdated)

    @property
    def files(self) -> Files:
        """Those of the smallest variant, as text by path."""
        return self._smallest.texts()

    @property
    def edits(self) -> tuple[EditFinding, ...]:
        return self._found.edits

    @property
    def heading(self) -> str:
        return wording.heading(self._found)

    @property
    def notes(self) -> list[str]:
        return list(wording.notes(self._found))

    def cells(self) -> list[list[str]]:
        return wording.cells(self._found)

    def diff(self) -> str:
        """The change from the seed to the smallest variant, as a unified diff."""
        return "".join(unified_diff(self._history.tree(0), self._smallest))

    def table(self) -> pd.DataFrame:
        """A row for each edit. `effect` is how much worse the winner scores without it."""
        import pandas as pd

        numbers = dict.fromkeys(("effect", "effect_low", "effect_high"), "float64")
        return pd.DataFrame([edit.model_dump() for edit in self.edits]).astype(numbers)

    def to_json(self) -> dict[str, Any]:
        """What `dgm ablate --json` prints."""
        return {**self._found.model_dump(mode="json"), "verdict": self.verdict}

    def export(self, to: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the smallest variant into a folder, or as a patch if `to` ends in `.patch`."""
        from dgm.results.export import files, git, output

        place, seed = Path(to), self._history.tree(0)
        with output.explained(place):
            if place.suffix.lower() == ".patch" and not place.is_dir():
                output.check_free([place], force)
                output.write_text(place, git.patch(self._history, self._smallest))
            else:
                files.write_files(self._smallest, seed, place, force)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each edit's effect with its interval, on `ax` or in a new figure."""
        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(figsize=(6.4, 3.8), dpi=150, layout="constrained")
        tried = [edit for edit in self.edits if edit.finding != "not tried"]
        tried.sort(key=lambda edit: (edit.effect is None, -abs(edit.effect or 0.0)))
        shown = sorted(tried[:_MOST_DRAWN], key=lambda edit: edit.edit)
        for row, edit in enumerate(shown):
            _draw(ax, row, edit)
        labels = [f"{edit.edit}. {one_line(wording.place(edit), 28)}" for edit in shown]
        ax.set_yticks(range(len(shown)), labels, parse_math=False, fontsize="small")
        ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
        ax.axvline(0, color="#888888", linewidth=0.8, zorder=0)
        ax.set_xlabel(wording.axis(self._found), parse_math=False)
        some = f" ({len(shown)} of {len(self.edits)})" * (len(shown) < len(self.edits))
        title = f"What each edit of attempt {self._found.winner} adds{some}"
        ax.set_title(title, loc="left", fontsize="medium")
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
        ax.locator_params(axis="x", nbins=5)
        ax.tick_params(axis="y", length=0)
        ax.spines[["top", "right", "left"]].set_visible(False)
        return ax

    def __repr__(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([self.heading, "", *lines, "", *self.notes, "", self.verdict])

    def _repr_html_(self) -> str:
        import pandas as pd

        header, *rows = self.cells()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.heading)}</p>'
            f"{pd.DataFrame(rows, columns=header).to_html(index=False, border=0)}"
            f"<p><small>{'<br>'.join(map(html.escape, self.notes))}</small></p>"
            f"<p><strong>{html.escape(self.verdict)}</strong></p></div>"
        )


def _draw(ax: Axes, row: int, edit: EditFinding) -> None:
    colour, marker = _LOOKS.get(edit.finding, ("#888888", "D"))
    if edit.effect is not None:
        if edit.effect_low is not None and edit.effect_high is not None:
            ax.hlines(row, edit.effect_low, edit.effect_high, colour, linewidth=1.5)
        ax.plot(edit.effect, row, marker, color=colour, markersize=5)
    said = edit.finding + ", left out" * (not edit.kept)
    ax.text(1.02, row, said, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
