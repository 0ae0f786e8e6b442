"""How much of the objectives' space each run's front covers."""

from __future__ import annotations

import numpy as np
from moocore import hypervolume

from dgm.comparison.statistics import Floats
from dgm.comparison.store import Summaries
from dgm.comparison.study import RunKey

MARGIN = 0.1
"""The box reaches this share of its span beyond the worst point, so that a front's ends count."""


def hypervolumes(summaries: Summaries) -> dict[RunKey, float]:
    """As a share of one box that holds the seed and every front of the study."""
    fronts = {run: np.array(summary.front) for run, summary in summaries.items() if summary.front}
    if not fronts:
        return {}
    points = np.vstack([*fronts.values(), *(s.start for s in summaries.values() if s.start)])
    worst, spans = points.min(axis=0), np.ptp(points, axis=0)

    def share(front: Floats) -> float:
        scaled = np.where(spans, (front - worst) / np.where(spans, spans, 1), 1)
        placed = (scaled + MARGIN) / (1 + MARGIN)
        return float(hypervolume(placed, ref=np.zeros(len(spans)), maximise=True))

    return {run: share(front) for run, front in fronts.items()}
