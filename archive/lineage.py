"""Who came from whom, and who was best when: a fold over the ledger's attempts."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np

from archive.records import OUTDATED, Attempt, Direction, Estimate, Member, Point, Score, Update
from archive.rounding import with_ties


class Fold(Protocol):
    def add(self, attempt: Attempt) -> None:
        """Take in the next attempt. The lineage may already hold later ones."""


F = TypeVar("F", bound=Fold)


class Lineage:
    """Every attempt so far, evicted or not.

    Attributes:
        attempts: by id, in the order they were committed.
        scored: the attempts that passed the gate and have a score, by id.
        estimates: by id, the interval and the count of trials behind a score that is not exact.
        is_chosen: whether the best was chosen with that doubt in mind, and not by its score alone.
        points: by id, the objectives of each variant that was scored in full, if there are any.
        generation: by id, the depth below the seed.
        records: each variant that became the best, with the number of attempts before it.
        tries: by id, how many children it has had, whatever came of them.
        viable: by id, how many of those were scored.
        repeats: by id, how many of those were duplicates of a variant other than itself.
        untuned: by id, the variant that it is a tuned copy of, or else itself.
        tuned: by the id of such a variant, the attempts at tuning it. They count as no `tries`.
        kept: by id, the hash of the folder that its children inherit, if it has changed that.
    """

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.attempts: dict[int, Attempt] = {}
        self.scored: dict[int, Member] = {}
        self.estimates: dict[int, Estimate] = {}
        self.is_chosen = False
        self.points: dict[int, Point] = {}
        self._given_at: list[int] = []
        self.generation: dict[int, int] = {}
        self.records: list[tuple[int, Member]] = []
        self.tries: defaultdict[int, int] = defaultdict(int)
        self.viable: defaultdict[int, int] = defaultdict(int)
        self.repeats: defaultdict[int, int] = defaultdict(int)
        self.untuned: dict[int, int] = {}
        self.tuned: dict[int, list[int]] = {}
        self.kept: dict[int, str] = {}
        self._tuned_at: list[int] = []
        self._folds: dict[object, Any] = {}
        self._children: defaultdict[int, list[int]] = defaultdict(list)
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
        if attempt.origin:
            self._given_at.append(len(self.attempts))
        self.untuned[attempt.id] = attempt.id
        if attempt.is_tuned:
            first = self.untuned[attempt.id] = self.untuned[attempt.parents[0]]
            self.tuned.setdefault(first, []).append(attempt.id)
            self._tuned_at.append(len(self.attempts))
        for parent in () if attempt.origin or attempt.is_tuned else attempt.parents:
            self._children[parent].append(attempt.id)
            self.tries[parent] += 1
            self.viable[parent] += attempt.id in self.scored
            self.repeats[parent] += attempt.original not in (None, parent)
        self.attempts[attempt.id] = attempt
        for fold in self._folds.values():
            fold.add(attempt)

    def revise(self, update: Update) -> list[Member]:
        """Take in new scores, and return the variants whose score has changed."""
        scores = {id_: estimate.score for id_, estimate in update.estimates.items()}
        if update.scorer:
            scores = {m.id: Score(m.score.value, OUTDATED) for m in self.scored.values()} | scores
            self.estimates, self.points = {}, {}
        self.points |= update.points
        self.kept |= update.kept
        self.estimates |= update.estimates
        changed = [Member(id_, self.scored[id_].tree, score) for id_, score in scores.items()]
        changed = [member for member in changed if member != self.scored[member.id]]
        for member in changed:
            self.scored[member.id] = member
            self.attempts[member.id] = replace(self.attempts[member.id], score=member.score)
        if changed or update.scorer:
            self._folds = {}  # A resumed run would build them from the new scores.
        self.is_chosen |= update.best is not None
        if changed or update.best is not None:
            self._find_records(update.best)
        return changed

    def _find_records(self, best: int | None) -> None:
        """List the successive bests again, by the present scores and up to the chosen best."""
        better, self.records = self.direction.better, []
        top, ceiling = None, None if best is None else self.scored[best].score
        for before, id_ in enumerate(self.attempts):
            if member := self.scored.get(id_):
                score = member.score
                if (
                    top is None
                    or id_ == best
                    or (better(score, than=top) and not (ceiling and better(score, than=ceiling)))
                ):
                    self.records.append((before, member))
                    top = score
                if id_ == best:
                    return

    def follow(self, kind: Callable[[Lineage], F]) -> F:
        """Return the lineage's one `kind(lineage)`, which has been given every attempt in order.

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
    def children_made(self) -> int:
        """How many attempts came from the mutator, and not from the user or from tuning."""
        return max(0, len(self.attempts) - 1 - len(self._given_at) - self.tunings_made)

    @property
    def tunings_made(self) -> int:
        return len(self._tuned_at)

    @property
    def attempts_made(self) -> int:
        """How many attempts came from the mutator or from tuning."""
        return self.children_made + self.tunings_made

    @property
    def tuning_stall(self) -> int:
        """The tuning attempts since the best last improved."""
        return self.tunings_made - bisect_right(self._tuned_at, self.records[-1][0])

    @property
    def stall(self) -> int:
        """The mutator's attempts since the best last improved."""
        since = self.records[-1][0]
        given = len(self._given_at) - bisect_right(self._given_at, since)
        return len(self.attempts) - 1 - since - given - self.tuning_stall

    def leaders(self, ranked: Iterable[int]) -> dict[int, int]:
        """Return, by untuned variant, the first in `ranked` of itself and its tuned copies."""
        leaders: dict[int, int] = {}
        for variant in ranked:
            leaders.setdefault(self.untuned[variant], variant)
        return leaders

    def line(self, variant: int | None) -> Iterator[int]:
        """Yield a variant, and then each of its ancestors up to the seed."""
        while variant is not None:
            yield variant
            variant = self.attempts[variant].parent

    def children(self, parent: int) -> Sequence[Attempt]:
        """Return every attempt that the mutator made from this parent, whatever came of it."""
        return [self.attempts[child] for child in self._children.get(parent, ())]

    def freshness(self, parent: int) -> float:
        """Return the share of a parent's children that were new, as if four more had been."""
        return 1 - self.repeats[parent] / (4 + self.tries[parent])

    def first_with(self, tree: str) -> int | None:
        """Return the first attempt that had this content."""
        return self._first_with.get(tree)


def front(lineage: Lineage, among: Iterable[int] | None = None, ties: bool = True) -> list[int]:
    """Return the variants that no other betters in one objective while matching them in the rest.

    Without `ties`, only the first of several with the same point is given.
    """
    points = lineage.points
    if not (ids := [id_ for id_ in (points if among is None else among) if id_ in points]):
        return []
    from moocore import is_nondominated  # A run without objectives never loads it.

    values = np.apply_along_axis(with_ties, 0, np.array([points[id_] for id_ in ids], float))
    kept = is_nondominated(np.ascontiguousarray(values), maximise=True, keep_weakly=ties)
    return [id_ for id_, is_kept in zip(ids, kept, strict=True) if is_kept]
