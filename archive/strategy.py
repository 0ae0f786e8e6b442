"""What a strategy is, and how its decisions are held to the archive's rules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from archive.members import Archive
from archive.records import OUTDATED, ArchiveChange, Attempt, Commit, Eviction, Update
from archive.state import RuleError, SearchState


@runtime_checkable
class Sampler(Protocol):
    """Chooses parents. It may depend on the archive, its lineage and `rng`, and on nothing else."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        """The id of a member."""


@runtime_checkable
class Retention(Protocol):
    """Decides who stays. It may depend on the archive and its lineage, and on nothing else."""

    def evict(self, archive: Archive) -> Iterable[Eviction]:
        """Who must go, now that a newcomer has joined as the last member."""


@dataclass(frozen=True)
class Strategy:
    """A way to search: whom to breed from, and whom to keep."""

    sampler: Sampler
    retention: Retention


def choose_parent(
    strategy: Strategy, state: SearchState, rng: np.random.Generator, progress: float = 0.0
) -> int:
    state.archive.progress = progress
    parent = strategy.sampler.choose(state.archive, rng)
    if parent not in state.archive:
        name = type(strategy.sampler).__name__
        raise RuleError(f"{name} chose {parent!r}, which is not a member of the archive")
    return int(parent)


def retain(
    strategy: Strategy, state: SearchState, attempt: Attempt, update: Update | None = None
) -> ArchiveChange:
    """Take in an attempt, and let retention decide on the variant that it offers, if any.

    A duplicate offers its original again, so that an evicted stepping stone is not a wall.
    """
    state.apply(Commit(attempt, update=update))
    offered = attempt.id if attempt.original is None else attempt.original
    member = state.lineage.scored.get(offered)
    if not member or member.score.stage == OUTDATED or offered in state.archive:
        return ArchiveChange()
    state.admit(offered)
    evictions = tuple(strategy.retention.evict(state.archive))
    for eviction in evictions:
        state.evict(eviction, by=type(strategy.retention).__name__)
    return ArchiveChange(offered, tuple(Eviction(int(e.member), e.reason) for e in evictions))
