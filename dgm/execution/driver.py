"""Connects the engine to the workers: ask for jobs, have them carried out, tell the results."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from dgm.engine.engine import Engine
from dgm.engine.stops import Stop
from dgm.execution.workers import Done, Workers
from dgm.models.meter import Meter, OverBudget

Watcher = Callable[[Engine], None]
"""Called after each result, and a few times a second."""

TICK = 0.25


class Inbox(Protocol):
    """Children that others have made, from parents of their own choice."""

    @property
    def exhausted(self) -> bool:
        """Whether no further child will come."""

    def offer_one(self, engine: Engine) -> bool:
        """Offer the engine the next child, and say whether one was waiting."""


@dataclass
class Driver:
    engine: Engine
    workers: Workers
    watch: Watcher
    inbox: Inbox | None = None
    meter: Meter | None = None

    def run(self) -> Stop | None:
        """Search, assess the winner, and name the stop condition, unless the inbox ran dry."""
        engine, inbox = self.engine, self.inbox
        self._clock = time.monotonic()
        try:
            self.watch(engine)
            while not (stop := engine.stop) and (engine.busy or not (inbox and inbox.exhausted)):
                self._turn()
            self._halt()
            engine.assess()
            while engine.busy:
                self._turn()
        finally:
            self._halt()
        return stop

    def _turn(self) -> None:
        engine, workers, inbox = self.engine, self.workers, self.inbox
        while workers.idle and (job := engine.ask()):
            workers.start(job)
        offered = inbox and workers.idle and engine.has_room and inbox.offer_one(engine)
        for done in workers.collect(TICK if not offered and (engine.busy or inbox) else 0):
            self._tell(done)
        self._pass_time()
        self.watch(engine)

    def _tell(self, done: Done) -> None:
        self._pass_time()
        if meter := self.meter:
            spent = {Stop.COST: meter.spent("cost"), Stop.TOKENS: meter.spent("tokens")}
            self.engine.budget.metered = spent
        if isinstance(done.result, OverBudget):
            self.engine.cannot_afford(done.job, done.result.cap)
        else:
            self.engine.tell(done.job, done.result, done.seconds)

    def _halt(self) -> None:
        self.engine.halt()
        for done in self.workers.abandon():
            self._tell(done)

    def _pass_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.engine.pass_time(self._clock - before)
