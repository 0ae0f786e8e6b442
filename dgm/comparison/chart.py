"""Curves of the best score so far, drawn for print."""

from __future__ import annotations

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dgm.comparison import wording
from dgm.comparison.study import Study
from dgm.text import one_line

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which colour-blind readers can tell apart. Markers do the same in grey."""

MARKERS = "os^Dv<>PX*h"
LEGEND_INSIDE = 4


def draw(study: Study, curves: pd.DataFrame, runs: pd.Series[int], ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 3.8), dpi=150, layout="constrained")
    looks = zip(cycle(COLOURS), cycle(MARKERS))
    shade = min(0.15, 0.6 / len(study.arms))
    handles, labels = [], []
    for index, arm in enumerate(study.arms):
        curve = curves[curves.arm == arm]
        baseline = arm == study.baseline
        colour, marker = ("#333333", "") if baseline else next(looks)
        x = curve[study.unit].to_numpy(float)
        mean, low, high = curve[["best", "best_low", "best_high"]].to_numpy(float).T
        ax.fill_between(x, low, high, step="post", color=colour, alpha=shade, linewidth=0)
        gap = max(1, len(x) // 8)
        handles += ax.plot(
            x,
            mean,
            drawstyle="steps-post",
            color=colour,
            linestyle="--" if baseline else "-",
            linewidth=1.5,
            marker=marker,
            markersize=4.5,
            markevery=(gap * (index + 1) // (len(study.arms) + 1), gap),
            zorder=3 if baseline else 2,
        )
        labels.append(_literal(arm) + " (baseline)" * baseline)
    if study.target is not None:
        handles.append(ax.axhline(study.target, color="#777777", linestyle=":", linewidth=1))
        labels.append("target")
    if len(labels) > LEGEND_INSIDE:
        ax.legend(handles, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        ax.legend(handles, labels, frameon=False)
    title = f"{_literal(study.name)}: {wording.averaged(runs)}"
    ax.set_title(title, loc="left", fontsize="medium")
    _label(ax, study)
    return ax


def _label(ax: Axes, study: Study) -> None:
    seen = ", as the search saw it" * study.noisy
    ax.set_xlabel(study.unit.capitalize())
    ax.set_ylabel(f"Best {_literal(study.metric)} so far{seen}\n({wording.better(study)})")
    ax.set_xlim(0, study.budget[study.unit] * 1.01)
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=study.unit in ("attempts", "trials"))
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)
    ax.set_axisbelow(True)


def _literal(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as a formula."""
    return one_line(text, 60).replace("$", r"\$")
