"""Draws the plots that give each variant a place: by descent, by behavior or by objectives."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from archive.lineage import front
from archive.records import Status
from dgm.engine.statistics import evenly
from dgm.results.display import (
    BLUE,
    GREY,
    INK,
    PALE,
    tick_whole_numbers,
)
from dgm.results.plots import marks
from dgm.results.scene import Scene
from dgm.results.space import Space

_MOST_STONE_LABELS = 16
MOST_TEXTS = 2000
"""Describing a variant by its files is slow, so evicted variants are sampled down to this many."""
_MOST_FRONT_LABELS = 14


def plot_lineage(scene: Scene, ax: Axes) -> None:
    attempts = [each for each in scene.lineage.attempts.values() if each.id not in scene.folded]
    points = {id_: (depth, scene.heights[id_]) for id_, depth in scene.depths.items()}
    area = marks.mark_area(ax, len(attempts))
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
    if len(scene.stones) <= _MOST_STONE_LABELS:
        _label_stones(ax, scene, points)
    ax.margins(0.03)
    ax.set(xlabel=scene.depth_label, yticks=[])
    tick_whole_numbers(ax.xaxis)
    ax.spines["left"].set_visible(False)
    marks.add_legend(ax)


def _label_stones(ax: Axes, scene: Scene, points: marks.Points) -> None:
    """Write each stepping stone's id above it, or else below, if its neighbours leave room."""
    per_generation = 0.9 * marks.size_in_points(ax)[0] / (max(points.values())[0] + 1)
    free_from = {11: -math.inf, -12: -math.inf}
    apart = (stone for stone in scene.stones if points[stone] != points[scene.winner])
    for stone in sorted(apart, key=points.__getitem__):
        middle, half = points[stone][0] * per_generation, 2.3 * len(str(stone)) + 2
        for rise, start in free_from.items():
            if middle - half >= start:
                marks.label(ax, str(stone), points[stone], rise)
                free_from[rise] = middle + half
                break


def plot_behavior(scene: Scene, ax: Axes) -> None:
    """Map the variants.

    One or two numbers of `behavior` are shown as they are, and anything else is projected.
    """
    history, scored = scene.history, scene.lineage.scored
    behaviors = {id_: history.archive.result(id_).behavior for id_ in scored}
    widths = {len(behavior) for behavior in behaviors.values()}
    if widths == {2}:
        points = {id_: (x, y) for id_, (x, y) in behaviors.items()}
        labels = ["behavior[0]", "behavior[1]"]
    elif widths == {1}:
        points = {id_: (x, scored[id_].score.value) for id_, (x,) in behaviors.items()}
        labels = ["behavior", scene.score_label]
    else:
        points, labels = _projected(scene)
    marks.draw_variants(ax, scene, points, path_width=1.0)
    marks.label(ax, "seed", points[0], 11)
    ax.set_xlabel(labels[0])
    ax.set_ylabel(labels[1], parse_math=False)
    marks.add_legend(ax)


def _projected(scene: Scene) -> tuple[dict[int, tuple[float, float]], list[str]]:
    result = scene.history.archive.result(scene.winner)
    source = "behavior" if result.behavior else "cases" if result.cases else "content"
    ids = list(scene.lineage.scored)
    if source == "content":
        ids = sorted({*evenly(ids, MOST_TEXTS), *scene.history.archive, *scene.family})
    places, shares = Space(scene.history, ids).principal_components()
    points = {id_: (x, y) for id_, (x, y) in zip(ids, places.tolist(), strict=True)}
    labels = [f"{source}, component {n} ({s:.0%} of variance)" for n, s in enumerate(shares, 1)]
    return points, labels


def plot_front(scene: Scene, ax: Axes) -> None:
    """Plot the trade-off between objectives.

    The first two objectives are the axes, and a third is the colour of the front.
    """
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
    for id_ in evenly([id_ for id_ in ids if id_], _MOST_FRONT_LABELS):
        marks.label(ax, str(id_), points[id_], outward)
    marks.scatter(ax, points, [0], "seed", marker="P", s=60, color=INK, linewidths=0, zorder=6)
    ax.margins(0.05, 0.09)
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    marks.add_legend(ax)
