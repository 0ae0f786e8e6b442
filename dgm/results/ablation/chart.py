"""Each edit's effect with its interval."""

from __future__ import annotations

from matplotlib.axes import Axes

from dgm.results.ablation.findings import EditFinding, Findings
from dgm.results.ablation.wording import place
from dgm.results.drawing import BLUE, GREY, VERMILION, new_axes
from dgm.text import one_line

_MOST_DRAWN = 20
_LOOKS = {"helps": (BLUE, "o"), "hurts": (VERMILION, "s")}


def draw(found: Findings, ax: Axes | None) -> Axes:
    """Of too many edits, those with the largest effects."""
    ax = ax or new_axes()
    tried = [edit for edit in found.edits if edit.finding != "not tried"]
    tried.sort(key=lambda edit: (edit.effect is None, -abs(edit.effect or 0.0)))
    shown = sorted(tried[:_MOST_DRAWN], key=lambda edit: edit.edit)
    for row, edit in enumerate(shown):
        _draw_edit(ax, row, edit)
    labels = [f"{edit.edit}. {one_line(place(edit), 28)}" for edit in shown]
    ax.set_yticks(range(len(shown)), labels, parse_math=False, fontsize="small")
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    bars = "" if found.exact else "\n(95% intervals that hold together)"
    metric = one_line(found.metric, 30)
    ax.set_xlabel(f"How much worse {metric} is without it{bars}", parse_math=False)
    some = f" ({len(shown)} of {len(found.edits)})" if len(shown) < len(found.edits) else ""
    title = f"What each edit of attempt {found.winner} adds{some}"
    ax.set_title(title, loc="left", fontsize="medium")
    ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def _draw_edit(ax: Axes, row: int, edit: EditFinding) -> None:
    colour, marker = _LOOKS.get(edit.finding, (GREY, "D"))
    if edit.effect is not None:
        if edit.effect_low is not None and edit.effect_high is not None:
            ax.hlines(row, edit.effect_low, edit.effect_high, colour, linewidth=1.5)
        ax.plot(edit.effect, row, marker, color=colour, markersize=5)
    said = edit.finding + ", left out" * (not edit.kept)
    ax.text(1.02, row, said, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
