"""Connects the engine to the workers: ask for jobs, have them carried out, tell the results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from dgm.engine.engine import Engine
from dgm.engine.stops import Stop
from dgm.execution.workers import Done, Workers
from dgm.models.meter import Amount, Meter, OverBudget
from viability.disturbances import awake

Watcher = Callable[[Engine], None]
"""Called after each result, and a few times a second."""

TICK = 0.25


class Proposals(Protocol):
    """Children that others have made, from parents of their own choice."""

    @property
    def exhausted(self) -> bool:
        """Whether no further child will come."""

    def offer_one(self, engine: Engine) -> bool:
        """Offer the engine the next child, and say whether one was waiting."""


@dataclass
class Driver:
    """`steer` passes on to the engine whatever the user has sent to the run."""

    engine: Engine
    workers: Workers
    watch: Watcher
    steer: Callable[[], None]
    proposals: Proposals | None = None
    meter: Meter | None = None

    def run(self) -> Stop | None:
        """Search, assess the winner, and name the stop condition, unless the proposals ran dry."""
        engine, proposals = self.engine, self.proposals
        self._clock = awake()
        try:
            self._take_steering()
            self.watch(engine)
            while not (stop := engine.stop) and (
                engine.busy or not (proposals and proposals.exhausted)
            ):
                self._turn()
            self._halt()
            engine.assess()
            while engine.busy:
                self._turn()
        finally:
            self._halt()
        return stop

    def _turn(self) -> None:
        engine, workers, proposals = self.engine, self.workers, self.proposals
        while workers.idle and (job := engine.ask()):
            workers.start(job)
        offered = proposals and workers.idle and engine.has_room and proposals.offer_one(engine)
        for done in workers.collect(TICK if not offered and (engine.busy or proposals) else 0):
            self._take_steering()  # A budget that was raised during the last job is in time.
            self._tell(done)
        self._pass_time()
        self._take_steering()
        self.watch(engine)

    def _take_steering(self) -> None:
        before = self.engine.settings
        self.steer()
        if (settings := self.engine.settings) is not before:
            self.workers.resize(settings.search.workers)
            if self.meter:
                self.meter.caps = Amount.allowed_by(settings.stop)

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
        before, self._clock = self._clock, awake()
        self.engine.pass_time(self._clock - before)
