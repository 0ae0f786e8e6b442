"""The one driver, which has workers carry out the jobs of a search, a final test or an ablation."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from dgm.engine.engine import Engine
from dgm.engine.final.testing import Confirmation
from dgm.engine.jobs import Job, MutationJob
from dgm.engine.stops import Stop
from dgm.execution.workers import Done, Workers
from dgm.models.meter import Amount, Meter, OverBudget
from viability.disturbances import awake

Watcher = Callable[[Engine], None]
"""A watcher is called after each result, and a few times a second."""

TICK = 0.25


class Work(Protocol):
    """Hands out jobs and takes their results."""

    def is_over(self) -> bool:
        """Return whether to stop. It is called after each result, and a few times a second."""

    def ask(self) -> Job | None:
        """Return the next job, or None if there is none for now."""

    def is_waiting(self) -> bool:
        """Return whether something may yet happen, so that the driver should wait for it."""

    def tell(self, done: Done) -> None:
        """Take the result of a job."""

    def halt(self) -> None:
        """Prepare to be told the jobs that finished while the others were being ended."""


def drive(work: Work, workers: Workers) -> None:
    """Keep the workers busy until the work is over. No finished job is lost, even on an error."""
    try:
        while not work.is_over():
            while workers.idle and (job := work.ask()):
                workers.start(job)
            for done in workers.collect(TICK if work.is_waiting() else 0):
                work.tell(done)
    finally:
        work.halt()
        for done in workers.abandon():
            work.tell(done)


class Proposals(Protocol):
    """Holds children that others have made, from parents of their own choice."""

    @property
    def exhausted(self) -> bool:
        """Whether no further child will come."""

    def offer_one(self, engine: Engine) -> bool:
        """Offer the engine the next child, and return whether one was waiting."""


@dataclass
class Outside:
    """Stands for the agents that make children outside this process, and tell them later.

    Attributes:
        open: The attempts that such agents have been given already.
        tells: Whether this call only scores what was told, and leaves the final test to another.
        wanted: The job of the next attempt, once the search has come to it.
    """

    open: set[int]
    tells: bool = False
    wanted: MutationJob | None = None


class EngineWork:
    """Gives an engine what it lacks itself: a clock, the user's messages and outside proposals.

    Args:
        steer: Passes on to the engine whatever the user has sent to the run.
    """

    def __init__(
        self,
        engine: Engine,
        workers: Workers,
        watch: Watcher,
        steer: Callable[[], None],
        proposals: Proposals | None = None,
        meter: Meter | None = None,
        outside: Outside | None = None,
    ) -> None:
        self._outside, self._is_dry = outside, False
        self._engine, self._workers, self._watch, self._steer = engine, workers, watch, steer
        self._proposals, self._meter = proposals, meter
        self._clock, self._is_searching = awake(), True
        self._stop: Stop | None = None

    def search(self) -> Stop | None:
        """Search, and return the stop condition that ended it, or None if proposals ran dry."""
        drive(self, self._workers)
        return self._stop

    def test(self, more: Confirmation | None = None) -> None:
        """Run the final test."""
        self._is_searching, self._proposals, self._outside = False, None, None
        self._engine.halt()
        self._engine.assess(more)
        drive(self, self._workers)

    def is_over(self) -> bool:
        self._catch_up()
        self._watch(self._engine)
        if not self._is_searching:
            return not self._engine.busy
        self._stop = self._engine.stop
        if self._outside and self._is_dry and not self._workers.busy:
            return True
        return bool(self._stop or (self._proposals and not self.is_waiting()))

    def ask(self) -> Job | None:
        engine, proposals = self._engine, self._proposals
        if self._outside:
            return self._next_trial(self._outside)
        job = engine.ask()
        while not job and proposals and engine.has_room and proposals.offer_one(engine):
            job = engine.ask()
        return job

    def _next_trial(self, outside: Outside) -> Job | None:
        """Pass over the children that are being made outside, and stop at the first new one."""
        job = None if outside.wanted else self._engine.ask()
        while isinstance(job, MutationJob) and job.attempt in outside.open:
            job = self._engine.ask()
        if isinstance(job, MutationJob) and not job.tuning:
            outside.wanted, job = job, None
        self._is_dry = job is None
        return job

    def is_waiting(self) -> bool:
        if self._outside:
            return self._workers.busy
        return self._engine.busy or bool(self._proposals and not self._proposals.exhausted)

    def tell(self, done: Done) -> None:
        self._is_dry = False
        self._catch_up()  # A budget that was raised during this job is in time for the next.
        if isinstance(done.result, OverBudget):
            self._engine.cannot_afford(done.job, done.result.cap)
        else:
            self._engine.tell(done.job, done.result, done.seconds)

    def halt(self) -> None:
        self._engine.halt()

    def _catch_up(self) -> None:
        engine, before, self._clock = self._engine, self._clock, awake()
        engine.pass_time(self._clock - before)
        settings = engine.settings
        self._steer()
        if engine.settings is not settings:
            self._workers.resize(engine.settings.search.workers)
        if self._meter:
            self._meter.caps = self._left_for_calls()

    def _left_for_calls(self) -> Amount:
        """Return the run's caps, less what trials spent outside the metered calls.

        The search also leaves what the final test will need.
        """
        caps, budget = Amount.allowed_by(self._engine.settings.stop), self._engine.budget
        kept = {name: self._is_searching * budget.kept_back(c) for name, c in budget.caps.items()}
        unmetered = budget.spending.cost - budget.spending.of_calls if kept else 0.0
        return caps.less(Amount(unmetered + kept.get(Stop.COST, 0), kept.get(Stop.TOKENS, 0)))


Seen = TypeVar("Seen")

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def between_steps(watch: Callable[[Seen], None]) -> Iterator[Callable[[Seen], None]]:
    """Hold signals back, and yield a `watch` that raises KeyboardInterrupt once one has come.

    A second Ctrl-C interrupts at once.
    """
    received: list[int] = []

    def remember(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    def watch_for_signal(seen: Seen) -> None:
        if received:
            raise KeyboardInterrupt
        watch(seen)

    # Only the main thread may handle signals, and `nohup` must keep its meaning.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    wanted = [n for n in numbers if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, remember) for number in wanted}
    try:
        yield watch_for_signal
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
