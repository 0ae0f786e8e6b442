"""The simple samplers and retention rules that an archive has to beat."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from archive.members import Archive
from archive.records import Eviction


class Best:
    """Always breed from the best member."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        return archive.best.id


class Uniform:
    """Breed from every member equally often."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        return archive.ids[rng.integers(len(archive))]


@dataclass(frozen=True)
class KeepBest:
    """The ratchet: a child replaces the incumbent if it scores better, or with `ties` as well."""

    ties: bool = False

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        members = archive.members[::-1] if self.ties else archive.members
        best = max(members, key=lambda member: archive.direction.key(member.score)).id
        return (Eviction(m.id, f"no better than {best}") for m in members if m.id != best)


class KeepLatest:
    """A random walk: every child replaces its parent."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        *earlier, latest = archive.ids
        return (Eviction(member, f"older than {latest}") for member in earlier)


class KeepSeed:
    """Independent samples: no child ever becomes a parent."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        return (Eviction(member, "only the seed breeds") for member in archive.ids[1:])


class KeepTop:
    """When the archive is over capacity, evicts the worst member, and among equals the newest."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        if len(archive) > archive.capacity:
            worst = archive.ids[-1 - archive.fitness()[::-1].argmin()]
            yield Eviction(worst, f"not among the best {archive.capacity}")


class KeepAll:
    """An unbounded archive, whatever the capacity."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        return iter(())
