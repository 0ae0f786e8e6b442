"""The search state, and the one place where the archive's rules are enforced on a strategy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.members import Archive
from archive.records import Attempt, Direction, Eviction, Turnover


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


class StrategyError(Exception):
    """A sampler or a retention rule broke a rule of the archive."""


class Search:
    """A pure fold over the ledger: the same attempts in the same order give the same state."""

    def __init__(
        self, ledger: Ledger, strategy: Strategy, direction: Direction, capacity: int
    ) -> None:
        self.strategy = strategy
        self.lineage = Lineage(direction)
        self.archive = Archive(ledger, self.lineage, capacity)

    def choose_parent(self, rng: np.random.Generator) -> int:
        parent = self.strategy.sampler.choose(self.archive, rng)
        if parent not in self.archive:
            name = type(self.strategy.sampler).__name__
            raise StrategyError(f"{name} chose {parent!r}, which is not a member of the archive")
        return int(parent)

    def record(self, attempt: Attempt) -> Turnover:
        """Take in an attempt, and let retention decide on the variant that it offers, if any.

        A duplicate offers its original again, so that an evicted stepping stone is not a wall.
        """
        self.lineage.add(attempt)
        offered = attempt.id if attempt.original is None else attempt.original
        if offered not in self.lineage.scored or offered in self.archive:
            return Turnover()
        self.archive._admit(self.lineage.scored[offered])
        evictions = tuple(self.strategy.retention.evict(self.archive))
        return Turnover(offered, tuple(self._evict(eviction) for eviction in evictions))

    def replay(self, attempt: Attempt, turnover: Turnover) -> None:
        """Take in an attempt with the decisions that the ledger holds for it."""
        self.lineage.add(attempt)
        if turnover.admitted is not None:
            self.archive._admit(self.lineage.scored[turnover.admitted])
        for eviction in turnover.evictions:
            self.archive._evict(eviction.member)

    def _evict(self, eviction: Eviction) -> Eviction:
        name, member = type(self.strategy.retention).__name__, eviction.member
        if member not in self.archive:
            raise StrategyError(f"{name} evicted {member!r}, which is not a member of the archive")
        if not eviction.reason.strip():
            raise StrategyError(f"{name} evicted {member} and gave no reason")
        if len(self.archive) == 1:
            raise StrategyError(f"{name} evicted the last member, which leaves no parent")
        self.archive._evict(member)
        return Eviction(int(member), eviction.reason)
