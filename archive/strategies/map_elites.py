"""MAP-Elites: the best variant in each cell of a grid."""

from collections.abc import Iterator
from functools import lru_cache
from math import isqrt

import numpy as np
from rapidfuzz.distance import Levenshtein

from archive.descriptors import Descriptor
from archive.members import Archive
from archive.records import Eviction


class KeepElites:
    """Keeps the best member in each of at most `capacity` cells, and among equals the newest.

    The axes are the first two numbers of `behavior`. Without it they are the distance from the seed
    in text and in numbers. The grid spans the members' range, so it needs no bounds, and an axis on
    which they all agree leaves its cells to the other.
    """

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        ids, cells = archive.ids, _cells(archive)
        elites: dict[int, int] = {}
        for row in np.argsort(archive.fitness(), kind="stable")[::-1].tolist():
            elite = elites.setdefault(cells[row], ids[row])
            if elite != ids[row]:
                yield Eviction(ids[row], f"shares a cell with {elite}, which is no worse")


def _cells(archive: Archive) -> list[int]:
    if archive.result(0).behavior:
        points = np.array([(*archive.result(m).behavior, 0.0, 0.0)[:2] for m in archive.ids])
    else:
        seed = archive.descriptor(0)
        points = np.array([_offset(archive.descriptor(m), seed) for m in archive.ids])
    points -= points.min(axis=0)
    extent = points.max(axis=0)
    side = isqrt(archive.capacity) if extent.all() else archive.capacity
    places = np.minimum(side * (points / np.where(extent, extent, 1)), side - 1).astype(int)
    cells: list[int] = (places @ (side, 1)).tolist()
    return cells


@lru_cache(maxsize=2048)
def _offset(variant: Descriptor, seed: Descriptor) -> tuple[float, float]:
    edits = Levenshtein.distance(variant.symbols, seed.symbols)
    return float(edits), float(np.abs(variant.numbers - seed.numbers).sum())
