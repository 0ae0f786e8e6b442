"""The family tree of all attempts."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from archive.records import Status
from dgm.results.drawing import (
    PALE,
    tick_whole_numbers,
)
from dgm.results.plots import marks
from dgm.results.scene import Scene

_MOST_LABELS = 16


def plot_lineage(scene: Scene, ax: Axes) -> None:
    attempts = scene.lineage.attempts.values()
    points = {id_: (depth, scene.heights[id_]) for id_, depth in scene.lineage.generation.items()}
    area = marks.mark_area(ax, len(points))
    thin: dict[str, Any] = {"colors": PALE, "linewidths": math.sqrt(area) / 9, "zorder": 1}
    first = [(points[a.parents[0]], points[a.id]) for a in attempts if a.parents]
    ax.add_collection(LineCollection(first, **thin))
    if second := [(points[parent], points[a.id]) for a in attempts for parent in a.parents[1:]]:
        ax.add_collection(LineCollection(second, **thin, linestyles=":", label="second parent"))
    marks.draw_variants(ax, scene, points, path_width=1.8)
    for status, marker in ((Status.FAILED, "x"), (Status.DUPLICATE, "_")):
        ids = [attempt.id for attempt in attempts if attempt.status is status]
        style = {"s": area * 0.6, "linewidths": math.sqrt(area) / 6, "color": "#707070"}
        marks.scatter(ax, points, ids, marker=marker, **style, zorder=1.5, label=status.value)
    if len(scene.stones) <= _MOST_LABELS:
        _label_stones(ax, scene, points)
    ax.margins(0.03)
    ax.set(xlabel="generation", yticks=[])
    tick_whole_numbers(ax.xaxis)
    ax.spines["left"].set_visible(False)
    marks.add_legend(ax)


def _label_stones(ax: Axes, scene: Scene, points: marks.Points) -> None:
    """Each id goes above its stone, or else below, or nowhere if neighbours took both places."""
    per_generation = 0.9 * marks.size_in_points(ax)[0] / (max(points.values())[0] + 1)
    free_from = {11: -math.inf, -12: -math.inf}
    for stone in sorted(scene.stones, key=points.__getitem__):
        middle, half = points[stone][0] * per_generation, 2.3 * len(str(stone)) + 2
        for rise, start in free_from.items():
            if middle - half >= start:
                marks.label(ax, str(stone), points[stone], rise)
                free_from[rise] = middle + half
                break
