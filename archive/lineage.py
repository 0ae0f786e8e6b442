"""Who came from whom, and who was best when: a fold over the ledger's attempts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from archive.records import Attempt, Direction, Member


class Fold(Protocol):
    def add(self, attempt: Attempt) -> None:
        """Take in the next attempt. The lineage may already hold later ones."""


F = TypeVar("F", bound=Fold)


class Lineage:
    """Every attempt so far, evicted or not.

    Attributes:
        attempts: by id, in the order they were committed.
        scored: the attempts that passed the gate and have a score, by id.
        generation: by id, the depth below the seed.
        records: each variant that became the best, with the number of attempts before it.
        tries: by id, how many children it has had, whatever came of them.
        viable: by id, how many of those were scored.
        repeats: by id, how many of those were duplicates of a variant other than itself.
    """

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.attempts: dict[int, Attempt] = {}
        self.scored: dict[int, Member] = {}
        self.generation: dict[int, int] = {}
        self.records: list[tuple[int, Member]] = []
        self.tries: defaultdict[int, int] = defaultdict(int)
        self.viable: defaultdict[int, int] = defaultdict(int)
        self.repeats: defaultdict[int, int] = defaultdict(int)
        self._folds: dict[object, Any] = {}
        self._children: defaultdict[int, list[Attempt]] = defaultdict(list)
        self._first_with: dict[str, int] = {}

    def add(self, attempt: Attempt) -> None:
        if attempt.tree:
            self._first_with.setdefault(attempt.tree, attempt.id)
        if attempt.tree and attempt.score:
            member = self.scored[attempt.id] = Member(attempt.id, attempt.tree, attempt.score)
            if not self.records or self.direction.better(member.score, self.best.score):
                self.records.append((len(self.attempts), member))
        depths = [self.generation[parent] + 1 for parent in attempt.parents]
        self.generation[attempt.id] = max(depths, default=0)
        for parent in attempt.parents:
            self._children[parent].append(attempt)
            self.tries[parent] += 1
            self.viable[parent] += attempt.id in self.scored
            self.repeats[parent] += attempt.original not in (None, parent)
        self.attempts[attempt.id] = attempt
        for fold in self._folds.values():
            fold.add(attempt)

    def follow(self, kind: Callable[[Lineage], F]) -> F:
        """The lineage's one `kind(lineage)`, which has been given every attempt so far, in order.

        This is how a strategy remembers: the memory is rebuilt from the ledger on a resume.
        """
        if kind not in self._folds:
            self._folds[kind] = kind(self)
            for attempt in self.attempts.values():
                self._folds[kind].add(attempt)
        fold: F = self._folds[kind]
        return fold

    @property
    def best(self) -> Member:
        """The first variant to reach the best score."""
        return self.records[-1][1]

    @property
    def latest(self) -> Attempt:
        """The attempt that was committed last."""
        return next(reversed(self.attempts.values()))

    @property
    def stall(self) -> int:
        """Attempts since the best last improved."""
        return len(self.attempts) - 1 - self.records[-1][0]

    def children(self, parent: int) -> Sequence[Attempt]:
        """Every attempt made from this parent, whatever came of it."""
        return self._children.get(parent, ())

    def first_with(self, tree: str) -> int | None:
        """The first attempt that had this content."""
        return self._first_with.get(tree)
