"""Counts what calls to models spend, and keeps parallel calls within the run's caps."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition, Event

from archive.ledger import Ledger
from archive.records import Call
from dgm.settings import StopSettings
from viability.faults import Cancelled

_ROUNDING = 1 + 1e-9


class OverBudget(Exception):
    """The next call would not fit under a cap."""


class Meter:
    """A call starts only if it and all in flight fit, each taken to be as dear as the dearest yet.

    So a model's first call goes alone, and a cap can be passed only by calls that set a record.

    Attributes:
        exhausted: the name of the cap that has refused a call, if one has.
    """

    def __init__(self, stop: StopSettings, cancel: Event) -> None:
        self.exhausted: str | None = None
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
            self._count(call)

        def save() -> None:
            while self._unsaved:
                ledger.add_call(self._unsaved[0])
                self._unsaved.popleft()

        return save

    @contextmanager
    def admit(self, model: str) -> Iterator[None]:
        """Wait for room under the caps, or raise OverBudget. Record the call before leaving."""
        with self._changed:
            while cap := self._obstacle(model):
                if not self._in_flight:
                    self.exhausted = cap
                    raise OverBudget(f"stop.{cap} leaves no room for another call to {model}")
                if self._cancel.is_set():
                    raise Cancelled
                self._changed.wait(0.1)
            self._in_flight.append(model)
        try:
            yield
        finally:
            with self._changed:
                self._in_flight.remove(model)
                self._changed.notify_all()

    def record(self, call: Call) -> None:
        with self._changed:
            self._count(call)
            self._unsaved.append(call)

    def _count(self, call: Call) -> None:
        amounts = {"cost": call.cost or 0.0, "tokens": call.input_tokens + call.output_tokens}
        for name in self._caps:
            self._spent[name] += amounts[name]
        if not call.error:
            before = self._dearest.get(call.model, amounts)
            self._dearest[call.model] = {name: max(before[name], amounts[name]) for name in amounts}

    def _obstacle(self, model: str) -> str | None:
        calls = [*self._in_flight, model]
        for name, cap in self._caps.items():
            if self._spent[name] * _ROUNDING >= cap:
                return name
            if all(call in self._dearest for call in calls):
                expected = sum(self._dearest[call][name] for call in calls)
                if self._spent[name] + expected > cap * _ROUNDING:
                    return name
            elif self._in_flight:
                return name
        return None
