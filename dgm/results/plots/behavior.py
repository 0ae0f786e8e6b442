"""A map of where the search has been."""

from __future__ import annotations

from matplotlib.axes import Axes

from dgm.engine.statistics import evenly
from dgm.results.plots import marks
from dgm.results.scene import Scene
from dgm.results.space import Space

MOST_TEXTS = 2000
"""Describing a variant by its files is slow, so the evicted are then sampled."""


def plot_behavior(scene: Scene, ax: Axes) -> None:
    """One or two numbers of `behavior` are shown as they are, and all else is projected."""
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
