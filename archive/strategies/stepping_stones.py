"""The default strategy: climb while climbing works, and keep stepping stones for when it stops."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from archive.members import Archive
from archive.novelty import Floats
from archive.records import Eviction


def nearest_better(archive: Archive) -> tuple[NDArray[np.intp], Floats]:
    """For each member, the row of the nearest better one and its distance; the best has infinity.

    Among equal scores the first found counts as better.
    """
    rank = np.empty(len(archive), dtype=np.intp)
    rank[np.lexsort((np.array(archive.ids), -archive.fitness()))] = np.arange(len(archive))
    distances = np.where(rank < rank[:, None], archive.distances(), np.inf)
    return distances.argmin(axis=1), distances.min(axis=1)


class StallAware:
    """Breeds from the best until it stalls, then from members that are far from anything better."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        lineage = archive.lineage
        usual_gap = max(5.0, lineage.records[-1][0] / len(lineage.records))
        if len(archive) == 1 or rng.random() >= min(0.9, lineage.stall / usual_gap / 4 - 0.25):
            return archive.best.id
        _, distance = nearest_better(archive)
        children = np.array([len(lineage.children(member)) for member in archive.ids])
        weights = (np.where(np.isinf(distance), 0.0, distance) + 1e-9) / (1 + children)
        return int(rng.choice(archive.ids, p=weights / weights.sum()))


class KeepNovel:
    """When the archive is over capacity, evicts the member that is closest to a better one."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        if len(archive) > archive.capacity:
            rival, distance = nearest_better(archive)
            row, ids = distance.argmin(), archive.ids
            reason = f"least novel: {distance[row]:.3g} from {ids[rival[row]]}, which is no worse"
            yield Eviction(ids[row], reason)
