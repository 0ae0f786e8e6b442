"""Counts what calls to models spend, and keeps them within the run's caps."""

from __future__ import annotations

import math
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Condition, Event
from typing import Literal, NamedTuple

from archive.ledger import Ledger
from archive.records import Call
from dgm.engine.stops import Stop
from dgm.models.reservations import ReservationFile
from dgm.settings.schema import StopSettings
from viability.faults import Cancelled

_ROUNDING = 1e-12


class OverBudget(Exception):
    """The next call would not fit under a cap."""

    def __init__(self, cap: Stop, kind: str) -> None:
        super().__init__(cap, kind)
        self.cap, self._kind = cap, kind

    def __str__(self) -> str:
        return f"stop.{self.cap} leaves no room for another call ({self._kind})"


class Amount(NamedTuple):
    """Spending, or room for it, by the names of the caps."""

    cost: float = 0.0
    tokens: float = 0.0

    @classmethod
    def of(cls, calls: Iterable[Call]) -> Amount:
        return cls().plus(*(cls(c.cost or 0.0, c.input_tokens + c.output_tokens) for c in calls))

    @classmethod
    def allowed_by(cls, stop: StopSettings) -> Amount:
        return cls(stop.cost or math.inf, stop.tokens or math.inf)

    def plus(self, *others: Amount) -> Amount:
        return Amount(*map(math.fsum, zip(self, *others, strict=True)))

    def less(self, *others: Amount) -> Amount:
        return self.plus(*(Amount(-other.cost, -other.tokens) for other in others))

    def beyond(self, room: Amount) -> Stop | None:
        """The cap under which this does not fit."""
        if self.cost > room.cost + _ROUNDING:
            return Stop.COST
        return Stop.TOKENS if self.tokens > room.tokens else None


UNLIMITED = Amount(math.inf, math.inf)


@dataclass
class Reservation:
    """Room under the caps. Unless it is settled, it is recorded as the call that was reserved."""

    most: Call
    calls: tuple[Call, ...]

    def settle(self, *calls: Call) -> None:
        self.calls = calls


class Meter:
    """A call starts only if the most that it and all those in flight can cost fits the caps."""

    def __init__(self, caps: Amount, cancel: Event) -> None:
        self.caps, self.cancel = caps, cancel
        self._spent = Amount()
        self._held: dict[str, Amount] = {}
        self._queue: deque[str] = deque()
        self._dearest: dict[str, Amount] = {}
        self._unsaved: deque[Call] = deque()
        self._file: ReservationFile | None = None
        self._changed = Condition()

    @property
    def is_capped(self) -> bool:
        return min(self.caps) < math.inf

    @property
    def left(self) -> Amount:
        """What is not spent yet, though some of it may be reserved."""
        return self.caps.less(self._spent)

    def spent(self, name: Literal["cost", "tokens"]) -> float:
        """The run's total so far, without the calls in flight."""
        return self._spent.cost if name == "cost" else self._spent.tokens

    def keep_in(self, ledger: Ledger) -> Callable[[], None]:
        """Count a run's earlier calls, and return what its writer calls to save the new ones."""
        if ledger.folder:
            self._file = ReservationFile(ledger.folder)
            self._file.recover(ledger)
        total = ledger.spending()
        earlier = Amount(total.cost, total.tokens) if total.cost else Amount.of(ledger.calls())
        self._spent = earlier.plus(Amount.of(self._unsaved))

        def save() -> None:
            if not self._unsaved:
                return
            while self._unsaved:
                ledger.add_call(self._unsaved[0])
                self._unsaved.popleft()
            with self._changed:
                if self._file and not (self._held or self._unsaved):
                    self._file.clear()

        return save

    def take(self) -> tuple[Call, ...]:
        """The calls since the last time, for a worker to send to the run's writer."""
        with self._changed:
            return tuple(self._unsaved.popleft() for _ in range(len(self._unsaved)))

    @contextmanager
    def reserve(
        self, most: Call, smaller: Callable[[Amount], Call | None] = lambda room: None
    ) -> Iterator[Reservation]:
        """Wait in turn until there is room for a call at its dearest, or raise OverBudget.

        If it does not fit even alone, `smaller` may offer a call that fits the room which is left.
        """
        with self._turn() as name:
            while cap := Amount.of([most]).beyond(room := self.left.less(*self._held.values())):
                if self._held:
                    self._wait()
                elif (offer := smaller(room)) and not Amount.of([offer]).beyond(room):
                    most = offer
                else:
                    raise OverBudget(cap, most.model)
            reservation = Reservation(most, (most,))
            self._write(name, reservation.calls)
            self._held[name] = Amount.of([most])
        try:
            yield reservation
        finally:
            self._settle(name, reservation.calls)

    @contextmanager
    def admit(self, kind: str) -> Iterator[list[Call]]:
        """For work whose spending is known only afterwards. Add what was spent to the list.

        Such work has no bound, so it is taken to be as dear as the dearest of its `kind` so far,
        and the first goes alone. Raises OverBudget if there is no room for that.
        """
        with self._turn() as name:
            while True:
                room = self.left.less(*self._held.values())
                all_left = Amount(*(left if left < math.inf else 0 for left in self.left))
                expected = self._dearest.get(kind, all_left)
                if not (cap := expected.beyond(room) or Amount(1e-9, 1).beyond(room)):
                    break
                if not self._held:
                    raise OverBudget(cap, kind)
                self._wait()
            self._held[name] = expected
        calls: list[Call] = []
        try:
            yield calls
        finally:
            with self._changed:
                if not calls or not all(call.error for call in calls):
                    before = self._dearest.get(kind, Amount())
                    self._dearest[kind] = Amount(*map(max, before, Amount.of(calls)))
                self._settle(name, calls)

    @contextmanager
    def _turn(self) -> Iterator[str]:
        """First come, first served, so that small calls do not starve a large one."""
        with self._changed:
            self._queue.append(name := secrets.token_hex(8))
            try:
                while self._queue[0] != name:
                    self._wait()
                yield name
            finally:
                self._queue.remove(name)
                self._changed.notify_all()

    def _wait(self) -> None:
        self._changed.wait(0.1)
        if self.cancel.is_set():
            raise Cancelled

    def _settle(self, name: str, calls: Iterable[Call]) -> None:
        with self._changed:
            named = _named(name, calls)
            self._spent = self._spent.plus(Amount.of(named))
            self._held.pop(name, None)
            self._unsaved += named
            self._changed.notify_all()
            if self._file and not (self._held or self._unsaved):
                self._file.clear()
            else:
                self._write(name, named)

    def _write(self, name: str, calls: Iterable[Call]) -> None:
        if self._file:
            self._file.write(name, _named(name, calls))


def _named(reservation: str, calls: Iterable[Call]) -> list[Call]:
    """By its `id`, a call in the file of reservations is found in the ledger."""
    return [
        replace(call, details={**call.details, "id": f"{reservation}-{number}"})
        for number, call in enumerate(calls)
    ]
