"""Runs jobs on threads, and hands their results back to the one thread that writes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Event
from typing import NamedTuple

import tenacity

from dgm.engine.jobs import Child, Evaluator, Job, MutationJob, Mutator, Verdict
from dgm.models.asking import Unusable
from dgm.models.meter import Meter, OverBudget
from viability.faults import MachineFault

_RETRY = tenacity.retry(
    retry=tenacity.retry_if_exception_type((MachineFault, OSError)),
    wait=tenacity.wait_exponential(multiplier=0.5, exp_base=4),
    stop=tenacity.stop_after_attempt(3),
    reraise=True,
)


@dataclass(frozen=True)
class Parts:
    """What carries out a run's jobs.

    Attributes:
        scorer: names the scorer's version, and `scorer_files` has a hash of each of its files.
        sandbox: its name, or None for functions that run in this process.
        cancel: is set to make the mutator and the evaluator end their commands.
    """

    mutator: Mutator | None
    evaluator: Evaluator | None
    has_holdout: bool
    scorer: str = "in process"
    scorer_files: Mapping[str, str] = field(default_factory=dict)
    sandbox: str | None = None
    cancel: Event = field(default_factory=Event)
    meter: Meter | None = None


class Done(NamedTuple):
    job: Job
    result: Child | Verdict | OverBudget
    seconds: float


class Workers:
    """`save_calls` is run before any result is given, so none outlives the record of its cost."""

    def __init__(self, parts: Parts, count: int, save_calls: Callable[[], None]) -> None:
        self._parts, self._count, self._save_calls = parts, count, save_calls
        # A lone function runs in the caller's thread, where debuggers and Ctrl-C reach it.
        is_inline = count == 1 and not parts.sandbox
        self._threads = None if is_inline else ThreadPoolExecutor(count, "dgm-worker")
        self._running: set[Future[Done]] = set()
        self._ended: SimpleQueue[Future[Done]] = SimpleQueue()
        self._outage: Unusable | None = None

    @property
    def idle(self) -> bool:
        return len(self._running) < self._count and not self._outage

    def start(self, job: Job) -> None:
        if self._threads:
            future = self._threads.submit(_RETRY(self._carry_out), job)
        else:
            (future := Future[Done]()).set_result(self._carry_out(job))
        self._running.add(future)
        future.add_done_callback(self._ended.put)

    def collect(self, timeout: float) -> Iterator[Done]:
        """Wait up to `timeout` for a job to end, then give all that have, or raise a fault.

        When a model fails, the other jobs have been paid for in part, so they finish first.
        """
        with suppress(Empty):
            while True:
                future, timeout = self._ended.get(timeout=timeout), 0
                self._save_calls()
                self._running.remove(future)
                try:
                    yield future.result()
                except Unusable as outage:
                    self._outage = self._outage or outage
        self._save_calls()
        if self._outage and not self._running:
            raise self._outage

    def abandon(self) -> list[Done]:
        """End the jobs in progress, and give those that finished first."""
        self._parts.cancel.set()
        done = [future.result() for future in self._running if future.exception() is None]
        self._running, self._ended, self._outage = set(), SimpleQueue(), None
        self._parts.cancel.clear()
        self._save_calls()
        return done

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown()

    def _carry_out(self, job: Job) -> Done:
        began, mutator, evaluator = time.monotonic(), self._parts.mutator, self._parts.evaluator
        result: Child | Verdict | OverBudget
        try:
            if isinstance(job, MutationJob):
                assert mutator, "a run with no mutator breeds no child"
                result = mutator.mutate(job)
            else:
                assert evaluator, "a run with no evaluator is not driven"
                result = evaluator.evaluate(job)
        except OverBudget as refusal:
            result = refusal
        return Done(job, result, time.monotonic() - began)
