"""Draws the marks that all plots share. Shape tells them apart, so colour never has to."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from archive.records import Origin
from dgm.results.display import (
    GREEN,
    INK,
    VERMILION,
)
from dgm.results.numbers import readable
from dgm.results.scene import Scene

Points = Mapping[int, tuple[float, float]]

SHADES = ListedColormap(colormaps["viridis"](np.linspace(0.96, 0, 256)))
"""A better score has a darker shade, also when it is printed in grey."""
_GIVEN = {
    Origin.ADDED: ("s", "added"),
    Origin.SEED: ("p", "another seed"),
    Origin.CARRIED: ("h", "carried over"),
}


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def mark_area(ax: Axes, count: int) -> float:
    """Choose a mark's area in square points: large for a few marks, and small for a crowd."""
    return float(np.clip(math.prod(size_in_points(ax)) / 25 / count, 3, 45))


def scatter(ax: Axes, points: Points, ids: Iterable[int], label: str = "", **style: Any) -> None:
    """Draw a mark for each of these variants.

    The legend gets a mark of its own, which is large enough to see and suggests no score.
    """
    if places := [points[id_] for id_ in ids if id_ in points]:
        ax.scatter(*np.transpose(places), **style, gid=label or None)
        if label:
            neutral = {"c": "#cccccc"} if isinstance(style.get("c"), np.ndarray) else {}
            key = {**style, **neutral, "s": np.clip(style["s"], 14, 120), "clip_on": True}
            ax.scatter([], [], **key, label=label)


def draw_variants(ax: Axes, scene: Scene, points: Points, path_width: float) -> None:
    """Draw the scored variants by colour and membership, under the winner's path."""
    area = mark_area(ax, max(1, len(points.keys() - scene.near_copies)))
    shade, members = scene.shades.of, set(scene.history.archive)

    def shaded(ids: Iterable[int], **style: Any) -> None:
        ordered = sorted(points.keys() & ids, key=shade.__getitem__)
        scatter(ax, points, ordered, c=SHADES([shade[id_] for id_ in ordered]), **style)

    others = shade.keys() - {*scene.stones, scene.winner} - scene.near_copies
    kept = {"s": area + 10, "edgecolors": INK, "linewidths": 0.8}
    shaded(others & members, **kept, zorder=5, label="in the archive")
    shaded(others - members - scene.family, s=area * 0.7, linewidths=0, zorder=2, label="evicted")
    shaded((others - members) & scene.family, s=area * 0.7 + 8, linewidths=0, zorder=5)
    draw_family(ax, scene, points, path_width)
    shaded(scene.stones, **stone_style(scene, area))
    shaded([scene.winner], **winner_style(scene))
    draw_given(ax, scene, points)
    bar = add_colorbar(ax, ScalarMappable(Normalize(0, 1), SHADES), f"{scene.score_label}, by rank")
    ranks, labels = zip(*scene.shades.ticks, strict=True)
    bar.set_ticks(ranks, labels=labels, fontsize="small")


def draw_given(ax: Axes, scene: Scene, points: Points) -> None:
    """Draw a frame around each variant that the user gave."""
    style = {"s": mark_area(ax, len(points)) + 90, "facecolors": "none", "linewidths": 1.2}
    attempts = scene.lineage.attempts.values()
    for origin, (marker, name) in _GIVEN.items():
        ids = [attempt.id for attempt in attempts if attempt.origin is origin]
        scatter(ax, points, ids, name, marker=marker, edgecolors=GREEN, zorder=6.5, **style)


def draw_family(ax: Axes, scene: Scene, points: Points, width: float) -> None:
    edges = [(points[a], points[b]) for a, b in scene.family_edges() if {a, b} <= points.keys()]
    if edges:
        width = width if len(edges) < 150 else width / 2
        path = LineCollection(edges, colors=VERMILION, linewidths=width, label="winner's path")
        path.set_zorder(4)
        ax.add_collection(path)


def stone_style(scene: Scene, area: float) -> dict[str, Any]:
    size = area + 28 if len(scene.stones) < 40 else area + 6
    edge = {"edgecolors": VERMILION, "linewidths": math.sqrt(size) / 4.5}
    return {"marker": "D", "s": size, **edge, "zorder": 6, "label": "stepping stone"}


def winner_style(scene: Scene) -> dict[str, Any]:
    halo = [withStroke(linewidth=4, foreground="white")]
    edge = {"edgecolors": VERMILION, "linewidths": 1.0, "path_effects": halo}
    label = f"winner ({scene.winner})"
    return {"marker": "*", "s": 230, **edge, "zorder": 7, "clip_on": False, "label": label}


def label(ax: Axes, text: str, point: tuple[float, float], rise: float) -> None:
    """Write text at `rise` points above a mark, readable on whatever is behind it."""
    ax.annotate(
        text,
        point,
        (0, rise),
        textcoords="offset points",
        horizontalalignment="center",
        verticalalignment="center",
        fontsize="x-small",
        path_effects=[withStroke(linewidth=2.5, foreground="white")],
        zorder=8,
    )


def label_scores(ax: Axes, scene: Scene) -> None:
    """Make the upright axis that of the winner's stage of scoring."""
    axis = scene.score_axis
    if axis.log:
        ax.set_yscale("log")
        if axis.high < 1000 * axis.low:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter(FuncFormatter(lambda score, _: readable(score)))
        ax.yaxis.set_minor_formatter(NullFormatter())
    is_staged = any(member.score.stage != axis.stage for member in scene.lineage.scored.values())
    ax.set_ylabel(scene.score_label + f", stage {axis.stage}" * is_staged, parse_math=False)


def add_legend(ax: Axes, width: float = 78) -> None:
    """Put the legend above the axes, where it hides no data, in as many columns as fit.

    `width` is that of a column, in points at the usual size of font.
    """
    _, labels = ax.get_legend_handles_labels()
    if not labels:
        return
    most = max(1, int(size_in_points(ax)[0] / width * 10 / rcParams["font.size"]))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / most))
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.5,
        handletextpad=0.4,
    )


def add_colorbar(ax: Axes, scale: ScalarMappable, label: str) -> Colorbar:
    bar = ax.figure.colorbar(scale, ax=ax, aspect=35, pad=0.02)
    bar.set_label(label, parse_math=False)
    bar.ax.spines[:].set_visible(False)
    return bar
