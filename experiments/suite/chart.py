"""The chart in the docs: the best score so far on three simulated problems."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

PANELS = {
    "steady": ("Steady gains (simulated)", "Best score"),
    "ceilings": ("Designs with ceilings (simulated)", "Best score"),
    "tests_passed": ("Tests passed † (simulated)", "Best score"),
}
LINES = {
    "archive": ("archive (the default)", "#0072B2", "-"),
    "greedy": ("greedy", "#333333", "--"),
    "shinka": ("ShinkaEvolve's rule", "#009E73", "-."),
    "dgm": ("the DGM paper's rule", "#D55E00", ":"),
}


def draw(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """`curves` holds the result of `Comparison.curves()` for each panel."""
    figure = Figure(figsize=(9.6, 3.3), dpi=150, layout="constrained")
    for ax, (problem, (title, unit)) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        for arm, (label, colour, style) in LINES.items():
            curve = curves[problem][curves[problem].arm == arm]
            ax.plot(curve.attempts, curve.best, style, color=colour, label=label, linewidth=1.6)
            band = (curve.attempts, curve.best_low, curve.best_high)
            ax.fill_between(*band, color=colour, alpha=0.15, linewidth=0)
        ax.set_title(title, loc="left", fontsize="medium")
        ax.set(xlabel="Attempts", ylabel=unit, xlim=(0, 100))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure
