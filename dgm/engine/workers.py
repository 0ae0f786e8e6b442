"""Runs jobs on an executor, and hands their results back to the one thread that writes."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, ParamSpec, TypeVar

from dgm.engine.meter import OverBudget
from viability.faults import MachineFault

P = ParamSpec("P")
Job = TypeVar("Job")
T = TypeVar("T")

RETRY_AFTER = (0.5, 2.0)
"""Seconds to wait before each new try of a job that met a fault of the machine."""


class InlineExecutor(Executor):
    """Runs each job at once in the caller's thread, where debuggers and Ctrl-C reach it."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class Workers:
    """`cancel` is shared with the parts that do the jobs, which end their commands on it.

    `save_calls` is run before any result is saved, so no result outlives the record of its cost.
    """

    def __init__(self, executor: Executor, cancel: Event, save_calls: Callable[[], None]) -> None:
        self._save_calls = save_calls
        self._executor = executor
        self._cancel = cancel
        self._savers: dict[Future[Any], Callable[[Any, float], None]] = {}
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()

    @staticmethod
    def threads(count: int) -> Executor:
        return ThreadPoolExecutor(count, thread_name_prefix="dgm-worker")

    @property
    def busy(self) -> bool:
        return bool(self._savers)

    def start(self, work: Callable[[Job], T], job: Job, save: Callable[[T, float], None]) -> None:
        """Do `work(job)` somewhere. `collect` will pass its result and duration to `save`."""
        future = self._executor.submit(_retrying, work, job)
        self._savers[future] = save
        future.add_done_callback(self._done.put)

    def collect(self, timeout: float) -> None:
        """Wait up to `timeout` for a job to end, then save all that have."""
        try:
            self._save(self._done.get(timeout=timeout))
        except Empty:
            self._save_calls()
            return
        while not self._done.empty():
            self._save(self._done.get())

    def abandon(self) -> None:
        """End the jobs in progress, and save those that finished first."""
        self._cancel.set()
        running = [future for future in self._savers if not future.cancel()]
        for future in [future for future in running if future.exception() is None]:
            self._save(future)
        self._save_calls()
        self._savers.clear()
        self._done = SimpleQueue()
        self._cancel.clear()

    def _save(self, future: Future[Any]) -> None:
        save = self._savers.pop(future)
        self._save_calls()
        # A job that the budget cut short is left for a sitting with a larger one.
        if not isinstance(future.exception(), OverBudget):
            save(*future.result())


def _retrying(work: Callable[[Job], T], job: Job) -> tuple[T, float]:
    pauses = iter(RETRY_AFTER)
    while True:
        began = time.monotonic()
        try:
            return work(job), time.monotonic() - began
        except (MachineFault, OSError):
            if (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)
