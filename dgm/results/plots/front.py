"""The trade-off between a run's objectives."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from archive.front import front
from dgm.engine.statistics import evenly
from dgm.results.drawing import (
    BLUE,
    GREY,
    INK,
    PALE,
)
from dgm.results.plots import marks
from dgm.results.scene import Scene

_MOST_LABELS = 14


def plot_front(scene: Scene, ax: Axes) -> None:
    """The first two objectives are the axes, and a third is the colour of the front."""
    history, lineage = scene.history, scene.lineage
    labels = scene.objective_labels
    values = {id_: list(history.objectives(id_).values()) for id_ in lineage.points}
    points = {id_: (each[0], each[1]) for id_, each in values.items()}
    ids = sorted(front(lineage, ties=False), key=lineage.points.__getitem__)
    area, behind = marks.mark_area(ax, len(points)), points.keys() - set(ids)
    members = behind & set(history.archive)
    marks.scatter(ax, points, behind - members, "evicted", s=area * 0.7, color=PALE, linewidths=0)
    kept = {"color": "white", "edgecolors": GREY, "linewidths": 0.8}
    marks.scatter(ax, points, members, "kept behind the front", s=area, **kept)
    style = {"s": area + 16, "edgecolors": INK, "linewidths": 0.6, "zorder": 5}
    if len(labels) == 2:
        edge = [points[id_] for id_ in ids]
        ax.plot(*zip(*edge, strict=True), drawstyle="steps-pre", color=BLUE, linewidth=1)
        marks.scatter(ax, points, ids, "on the front", color=BLUE, **style)
    elif ids:
        third = np.array([values[id_][2] for id_ in ids])
        scale = ScalarMappable(Normalize(third.min(), third.max()), marks.SHADES)
        marks.scatter(ax, points, ids, "on the front", c=scale.to_rgba(third), **style)
        marks.add_colorbar(ax, scale, labels[2])
    marks.draw_given(ax, scene, points)
    marks.scatter(ax, points, [scene.winner], color=BLUE, **marks.winner_style(scene))
    outward = list(history.settings.score.objectives.values())[1].signed(12)
    for id_ in evenly([id_ for id_ in ids if id_], _MOST_LABELS):
        marks.label(ax, str(id_), points[id_], outward)
    marks.scatter(ax, points, [0], "seed", marker="P", s=60, color=INK, linewidths=0, zorder=6)
    ax.margins(0.05, 0.09)
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    marks.add_legend(ax)
