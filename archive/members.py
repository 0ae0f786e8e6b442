"""The archive: the variants that may be parents, as samplers and retention rules see them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from archive.descriptors import Describer, Descriptor
from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.novelty import Distances, Floats
from archive.records import Member, Result


class Archive:
    """The members in the order they were admitted. Every array has a row for each, in that order.

    Distances are worked out only when asked for, so a strategy that ignores them pays nothing.
    """

    def __init__(self, ledger: Ledger, lineage: Lineage, capacity: int) -> None:
        self.lineage = lineage
        self.direction = lineage.direction
        self.capacity = capacity
        self._ledger = ledger
        self._members: dict[int, Member] = {}
        self._results: dict[int, Result] = {}
        self._distances = Distances(self._describe)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, member: object) -> bool:
        return member in self._members

    @property
    def ids(self) -> list[int]:
        return list(self._members)

    @property
    def members(self) -> list[Member]:
        return list(self._members.values())

    @property
    def best(self) -> Member:
        """The member with the best score, and among equals the first that was found."""
        return max(self._members.values(), key=lambda m: (self.direction.key(m.score), -m.id))

    def fitness(self) -> Floats:
        """The scores on an axis where higher is better, with each stage above the one before."""
        scores = [member.score for member in self._members.values()]
        values: Floats = np.array([score.value for score in scores]) * self.direction.signed(1.0)
        stages = np.array([score.stage for score in scores])
        if stages.min() < stages.max():
            values -= (stages.max() - stages) * (2 * np.ptp(values) or 1.0)
        return values

    def distances(self) -> Floats:
        """How different each two members are, as a square matrix."""
        return self._distances.between(self.ids)

    def descriptors(self) -> Floats:
        """The numbers that describe each member: its behavior, cases, or those in its files."""
        return self._distances.numbers(self.ids)

    def result(self, member: int) -> Result:
        """What the scorer said of a member: metrics, behavior, cases and feedback."""
        if member not in self._results:
            result = self._ledger.result(self._members[member].tree)
            assert result, "only scored attempts are admitted"
            self._results[member] = result
        return self._results[member]

    def _admit(self, member: Member) -> None:
        self._members[member.id] = member

    def _evict(self, member: int) -> None:
        del self._members[member]
        self._results.pop(member, None)

    def _describe(self, member: int) -> Descriptor:
        tree = self._ledger.content.get(self._members[member].tree)
        return self._describer(tree, self.result(member))

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self._ledger.content.get(self.lineage.scored[0].tree))
