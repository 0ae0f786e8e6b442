"""The one fold of the ledger: every attempt's lineage, and who is in the archive."""

from __future__ import annotations

from archive.evidence import Evidence
from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.members import Archive
from archive.records import Commit, Direction, Eviction


class RuleError(Exception):
    """A rule of the archive was broken, by a strategy or in a damaged ledger."""


class SearchState:
    """The same commits in the same order give the same state, to the engine and to any reader."""

    def __init__(self, ledger: Ledger, direction: Direction, capacity: int) -> None:
        self.lineage = Lineage(direction)
        self.archive = Archive(ledger, self.lineage, capacity)

    @property
    def evidence(self) -> Evidence:
        return self.archive._evidence

    @property
    def scorer(self) -> str | None:
        """The version whose trials count, or None while the scorer has never changed."""
        return self.archive._scorer

    def apply(self, commit: Commit) -> None:
        attempt, change, update = commit
        if attempt:
            if missing := [id_ for id_ in attempt.parents if id_ not in self.lineage.attempts]:
                raise RuleError(f"attempt {attempt.id} has the unknown parent {missing[0]}")
            self.lineage.add(attempt)
        if update:
            if unknown := update.estimates.keys() - self.lineage.scored.keys():
                raise RuleError(f"{min(unknown)} was given a score without passing the gate")
            self.archive._revise(self.lineage.revise(update), update)
        if change.admitted is not None:
            self.admit(change.admitted)
        for eviction in change.evictions:
            self.evict(eviction)

    def admit(self, variant: int) -> None:
        if variant not in self.lineage.scored:
            raise RuleError(f"{variant} entered the archive without passing the gate")
        self.archive._admit(self.lineage.scored[variant])

    def evict(self, eviction: Eviction, by: str = "the ledger") -> None:
        member = eviction.member
        if member not in self.archive:
            raise RuleError(f"{by} evicted {member!r}, which is not a member of the archive")
        if not eviction.reason.strip():
            raise RuleError(f"{by} evicted {member} and gave no reason")
        if len(self.archive) == 1:
            raise RuleError(f"{by} evicted the last member, which leaves no parent")
        self.archive._evict(member)
