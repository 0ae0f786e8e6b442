"""Dominance among points, on whose every axis higher is better."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from archive.lineage import Lineage


def front(lineage: Lineage, among: Iterable[int] | None = None, ties: bool = True) -> list[int]:
    """Those that no other betters in one objective while matching them in the rest.

    Without `ties`, only the first of several with the same point is given.
    """
    points = lineage.points
    if not (ids := [id_ for id_ in (points if among is None else among) if id_ in points]):
        return []
    from moocore import is_nondominated  # A run without objectives never loads it.

    kept = is_nondominated(np.array([points[id_] for id_ in ids]), maximise=True, keep_weakly=ties)
    return [id_ for id_, is_kept in zip(ids, kept, strict=True) if is_kept]
