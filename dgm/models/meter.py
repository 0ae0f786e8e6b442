"""Counts what calls to models spend, and keeps parallel calls within the run's caps."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition, Event

from archive.ledger import Ledger
from archive.records import Call
from dgm.engine.stops import Stop
from dgm.settings.schema import StopSettings
from viability.faults import Cancelled

_ROUNDING = 1 + 1e-9


class OverBudget(Exception):
    """The next call would not fit under a cap."""

    def __init__(self, cap: Stop, kind: str) -> None:
        super().__init__(f"stop.{cap} leaves no room for another call ({kind})")
        self.cap = cap


class Meter:
    """A call starts only if it and all in flight fit, each taken to be as dear as the dearest yet.

    So a model's first call goes alone, and a cap can be passed only by calls that set a record.
    """

    def __init__(self, stop: StopSettings, cancel: Event) -> None:
        self._caps = {name: cap for name in ("cost", "tokens") if (cap := getattr(stop, name))}
        self._cancel = cancel
        self._spent = dict.fromkeys(self._caps, 0.0)
        self._dearest: dict[str, dict[str, float]] = {}
        self._in_flight: list[str] = []
        self._unsaved: deque[Call] = deque()
        self._changed = Condition()

    def keep_in(self, ledger: Ledger) -> Callable[[], None]:
        """Count a run's earlier calls, and return what its writer calls to save the new ones."""
        for call in ledger.calls() if self._caps else ():
            self._count(call.model, [call])

        def save() -> None:
            while self._unsaved:
                ledger.add_call(self._unsaved[0])
                self._unsaved.popleft()

        return save

    def take(self) -> tuple[Call, ...]:
        """The calls since the last time, for a worker to send to the run's writer."""
        with self._changed:
            return tuple(self._unsaved.popleft() for _ in range(len(self._unsaved)))

    @contextmanager
    def admit(self, kind: str) -> Iterator[list[Call]]:
        """Wait for room under the caps, or raise OverBudget. Add what was spent to the list.

        `kind` names what is expected to cost alike, such as the calls to one model.
        """
        with self._changed:
            while cap := self._obstacle(kind):
                if not self._in_flight:
                    raise OverBudget(Stop(cap), kind)
                if self._cancel.is_set():
                    raise Cancelled
                self._changed.wait(0.1)
            self._in_flight.append(kind)
        calls: list[Call] = []
        try:
            yield calls
        finally:
            with self._changed:
                self._count(kind, calls)
                self._unsaved += calls
                self._in_flight.remove(kind)
                self._changed.notify_all()

    def _count(self, kind: str, calls: list[Call]) -> None:
        amounts = {
            "cost": sum(call.cost or 0.0 for call in calls),
            "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
        }
        for name in self._caps:
            self._spent[name] += amounts[name]
        if not calls or not all(call.error for call in calls):
            before = self._dearest.get(kind, amounts)
            self._dearest[kind] = {name: max(before[name], amounts[name]) for name in amounts}

    def _obstacle(self, kind: str) -> str | None:
        kinds = [*self._in_flight, kind]
        for name, cap in self._caps.items():
            if self._spent[name] * _ROUNDING >= cap:
                return name
            if all(other in self._dearest for other in kinds):
                expected = sum(self._dearest[other][name] for other in kinds)
                if self._spent[name] + expected > cap * _ROUNDING:
                    return name
            elif self._in_flight:
                return name
        return None
