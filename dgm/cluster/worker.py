"""The worker's side: it keeps a problem and its sandbox ready, and carries out orders."""

from __future__ import annotations

import atexit
import pickle
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from archive.records import Call
from dgm.assembly import assemble
from dgm.cluster.parcel import Parcel
from dgm.engine.jobs import Mutator
from dgm.errors import InputError, RunError
from dgm.problems import load_problem
from dgm.workspaces.checkout import Checkout
from viability.faults import Cancelled, MachineFault
from viability.scratch import scratch_space

KEPT = 8
"""Idle sittings, and parcels, that a worker keeps: an Executor cannot say that a run is over."""

Task = Literal["mutate", "evaluate", "admit", "describe"]


@dataclass(frozen=True)
class Order:
    """One job. The parcel is enclosed only for a worker that has asked for it.

    Attributes:
        sitting: names the driver's run, until it abandons its jobs.
        entry: the problem's path within the parcel.
        hidden: the driver's secrets, in case the worker can see the same disks.
    """

    sitting: str
    parcel: str
    entry: str
    settings: Mapping[str, Any]
    hidden: tuple[Path, ...]
    task: Task
    job: bytes
    enclosed: bytes | None = None


@dataclass(frozen=True)
class Delivery:
    """The result, or the fault that took its place, and the calls to models that were made."""

    result: bytes
    calls: tuple[Call, ...]


class _Sitting:
    def __init__(self, order: Order, parcel: Parcel) -> None:
        self.parcel, self.jobs, self.is_over = parcel, 0, False
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_space()).path / "problem"
            Checkout(folder).write(parcel.tree)
            problem = load_problem(folder / order.entry, order.settings)
            self.assembly = stack.enter_context(assemble(problem, hidden=order.hidden))
            self.judge = self.assembly.judge()
            self._mutator = cache(self._make_mutator)
            self.close = stack.pop_all().close

    def do(self, task: Task, job: Any) -> object:
        match task:
            case "evaluate":
                return self.judge.evaluate(job)
            case "admit":
                return self.judge.admit(job)
            case "mutate":
                return self._mutator(job.mutator).mutate(job)
            case "describe":
                return self.assembly.sandbox_name

    def _make_mutator(self, name: str) -> Mutator:
        return self.assembly.mutator(self.assembly.problem.seed(), only=name)


_lock = RLock()
_parcels: dict[str, Parcel] = {}
_sittings: dict[str, _Sitting] = {}


def carry_out(order: Order) -> Delivery | None:
    """None asks for the order again, with its parcel."""
    with _lock:
        if order.enclosed:
            _parcels.setdefault(order.parcel, Parcel(pickle.loads(order.enclosed)))
        if (parcel := _parcels.pop(order.parcel, None)) is None:
            return None
        _parcels[order.parcel] = parcel
        for stale in list(_parcels)[:-KEPT]:
            del _parcels[stale]
    with _sitting_for(order, parcel) as sitting:
        try:
            result = sitting.do(order.task, parcel.loads(order.job))
        except (InputError, RunError, MachineFault, Cancelled, OSError) as fault:
            result = fault
        return Delivery(parcel.dumps(result), sitting.assembly.models.meter.take())


def end(name: str) -> None:
    """Stop a sitting's jobs. The last of them removes its files."""
    with _lock:
        if sitting := _sittings.pop(name, None):
            sitting.is_over = True
            sitting.assembly.boxes.cancel.set()
            if not sitting.jobs:
                sitting.close()


@contextmanager
def _sitting_for(order: Order, parcel: Parcel) -> Iterator[_Sitting]:
    with _lock:
        sitting = _sittings.pop(order.sitting, None) or _Sitting(order, parcel)
        _sittings[order.sitting] = sitting
        sitting.jobs += 1
        for name in [name for name, other in _sittings.items() if not other.jobs][:-KEPT]:
            end(name)
    try:
        yield sitting
    finally:
        with _lock:
            sitting.jobs -= 1
            if sitting.is_over and not sitting.jobs:
                sitting.close()


@atexit.register
def _end_all() -> None:
    for name in list(_sittings):
        end(name)
