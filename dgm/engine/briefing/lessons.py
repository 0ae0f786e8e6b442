"""What has worked and what has not: a fold over the ledger's titles, scores and lessons."""

from __future__ import annotations

import re
from bisect import insort
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator

from archive.lineage import Lineage
from archive.records import Attempt, margin_of
from dgm.engine.brief import Change, Digest, Effect

SHOWN, REMEMBERED = 6, 200
"""Entries of each kind in a digest, and those from which it is drawn."""

_SUPERSEDES = re.compile(r"(?i)\bsupersedes:?((?:(?:[ ,#]|and)+\d{1,9}\b)+)")


class Lessons:
    """An attempt is superseded once the title of a later, viable one calls it obsolete."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._superseded: set[int] = set()
        self._gains: list[tuple[float, int]] = []
        self._latest: deque[int] = deque(maxlen=REMEMBERED)
        self._noted: deque[Attempt] = deque(maxlen=REMEMBERED)

    def add(self, attempt: Attempt) -> None:
        if attempt.score and (match := _SUPERSEDES.search(attempt.title)):
            named = map(int, re.findall(r"\d+", match[1]))
            self._superseded.update(id_ for id_ in named if id_ < attempt.id)
        if attempt.lesson:
            self._noted.appendleft(attempt)
        if attempt.parent is None or attempt.is_tuned or not attempt.title:
            return
        self._latest.appendleft(attempt.id)
        way, before = self._lineage.direction, self._lineage.scored[attempt.parent].score
        if attempt.score and way.better(attempt.score, than=before):
            insort(self._gains, (way.signed(before.value - attempt.score.value), attempt.id))
            del self._gains[REMEMBERED:]

    def change(self, attempt: Attempt) -> Change:
        """Compare an attempt with its parent. Each must lie outside the other's interval."""
        lineage, parent = self._lineage, self._lineage.attempts[attempt.parents[0]]
        if not (attempt.score and parent.score):
            return Change(attempt, parent, Effect.LOSS if attempt.failure else None)
        both = [lineage.estimates.get(each.id) for each in (attempt, parent)]
        doubt, better = max(map(margin_of, both)), lineage.direction.better
        is_comparable = attempt.score.stage == parent.score.stage
        if is_comparable and doubt and abs(attempt.score.value - parent.score.value) <= doubt:
            effect = Effect.UNDECIDED
        elif better(attempt.score, than=parent.score):
            effect = Effect.GAIN
        else:
            effect = Effect.LOSS if better(parent.score, than=attempt.score) else Effect.TIE
        return Change(attempt, parent, effect, both[0])

    def standing(self, attempts: Iterable[Attempt]) -> Iterator[Attempt]:
        """Yield the attempts that are not superseded."""
        return (attempt for attempt in attempts if attempt.id not in self._superseded)

    def digest(self, told: Container[int]) -> Digest:
        """Sum up the run so far, leaving out the changes that the brief has `told` of elsewhere."""
        gains = [id_ for _, id_ in self._gains]
        # Where scores are revised, a child that began behind may be ahead by now.
        gains += self._latest if self._lineage.is_chosen else ()

        def changes(ids: Iterable[int], effect: Effect) -> tuple[Change, ...]:
            attempts = (self._lineage.attempts[id_] for id_ in ids if id_ not in told)
            fitting = (attempt for attempt in attempts if self.change(attempt).effect is effect)
            return tuple(map(self.change, self._distinct(fitting, lambda a: a.title)))

        return Digest(
            changes(gains, Effect.GAIN),
            changes(self._latest, Effect.LOSS),
            changes(self._latest if self._lineage.estimates else (), Effect.UNDECIDED),
            self._distinct(self._noted, lambda a: a.lesson),
        )

    def _distinct(
        self, attempts: Iterable[Attempt], words: Callable[[Attempt], str]
    ) -> tuple[Attempt, ...]:
        first: dict[str, Attempt] = {}
        for attempt in self.standing(attempts):
            first.setdefault(words(attempt).casefold(), attempt)
            if len(first) == SHOWN:
                break
        return tuple(first.values())
