"""The plots by name."""

from __future__ import annotations

from collections.abc import Callable

from matplotlib.axes import Axes

from dgm.errors import InputError
from dgm.results.history import History
from dgm.results.plots.behavior import plot_behavior
from dgm.results.plots.course import plot_diversity, plot_failures, plot_progress
from dgm.results.plots.front import plot_front
from dgm.results.plots.lineage import plot_lineage
from dgm.results.scene import Scene

KINDS: dict[str, Callable[[Scene, Axes], None]] = {
    "lineage": plot_lineage,
    "progress": plot_progress,
    "diversity": plot_diversity,
    "behavior": plot_behavior,
    "failures": plot_failures,
    "front": plot_front,
}
SIZE = (7.0, 4.2)
"""In inches: the width of a page's text."""


def plot(history: History, kind: str, ax: Axes | None) -> Axes:
    if kind not in KINDS:
        raise InputError(f"unknown plot {kind!r}; use {', '.join(KINDS)}")
    scene = Scene(history)
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=SIZE, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    KINDS[kind](scene, ax)
    return ax
