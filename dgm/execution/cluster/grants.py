"""Keeps jobs on other machines within the run's caps, by granting each a part of what is left."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from archive.records import Call
from dgm.models.meter import Amount, Meter, OverBudget

GROWTH = 4

_Result = TypeVar("_Result")


class Grants:
    """A job that runs out of its grant is done again with a larger one, while there is more."""

    def __init__(self, meter: Meter, workers: int) -> None:
        self._meter, self._first_share = meter, 1 / (GROWTH * workers)
        self._needed: dict[str, Amount] = {}

    def spend(
        self, attempt: int, kind: str, send: Callable[[Amount], tuple[_Result, tuple[Call, ...]]]
    ) -> _Result:
        """`send` has the job done within a grant. If it never reports back, all of it is spent."""

        def all_that_is_left(room: Amount) -> Call | None:
            return _lost(attempt, kind, room) if min(room) > 0 else None

        meter = self._meter
        while True:
            share = Amount(*(max(0, left) * self._first_share for left in meter.left))
            most = _lost(attempt, kind, Amount(*map(max, share, self._needed.get(kind, share))))
            with meter.reserve(most, all_that_is_left) as reservation:
                pairs = zip(Amount.of([reservation.most]), meter.caps, strict=True)
                grant = Amount(*(part if cap < math.inf else cap for part, cap in pairs))
                if not meter.is_capped:
                    reservation.settle()
                result, calls = send(grant)
                reservation.settle(*calls)
            if not isinstance(result, OverBudget) or reservation.most is not most:
                return result
            if not (larger := Amount(*(GROWTH * part for part in grant))).beyond(grant):
                return result
            self._needed[kind] = larger


def _lost(attempt: int, kind: str, grant: Amount) -> Call:
    cost, tokens = (part if part < math.inf else 0 for part in grant)
    error, details = "the job never reported what it spent", {"estimated": True}
    return Call(attempt, kind, "a worker", {}, {}, error, int(tokens), 0, cost, details=details)
