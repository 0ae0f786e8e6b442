"""One way to hand work to a Dask cluster or to any Executor."""

from __future__ import annotations

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock
from typing import Any, TypeVar

from dgm.errors import InputError, RunError
from viability.faults import Cancelled, MachineFault

T = TypeVar("T")

CONNECT_TIMEOUT = 10
TICK = 0.1
LINGER = 0.01
"""Seconds for which a job waits for others to go with it."""


class Batches:
    """Submits to Dask all the jobs that wait, at once, since each message costs milliseconds."""

    def __init__(self, client: Any, resources: dict[str, int] | None) -> None:
        self._client, self._resources = client, resources
        self._waiting: deque[tuple[object, list[Any]]] = deque()
        self._turn = Lock()

    def submit(self, function: Callable[[Any], object], argument: object) -> Any:
        """All callers give the same function."""
        self._waiting.append((argument, slot := list[Any]()))
        with self._turn:
            if not slot:
                time.sleep(LINGER)
                batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
                arguments = [pickle.dumps(argument) for argument, _ in batch]
                futures = batch and self._client.map(
                    partial(_call, function),
                    arguments,
                    pure=False,
                    resources=self._resources,
                    key="dgm",
                )
                for (_, theirs), future in zip(batch, futures, strict=True):
                    theirs.append(future)
        if not slot:
            raise MachineFault("the Dask scheduler did not take a job")
        return slot[0]


def _call(function: Callable[[Any], T], pickled: bytes) -> T:
    """Dask would search any other argument for futures, field by field."""
    return function(pickle.loads(pickled))


@dataclass(frozen=True)
class Connection:
    """`client` is a Dask client, if that is what stands behind the executor."""

    executor: Executor | Batches
    client: Any = None

    def call(self, function: Callable[[Any], T], argument: object, cancel: Event) -> T:
        """Wait for a result. A fault of the cluster is a MachineFault."""
        try:
            future = self.executor.submit(function, argument)
            done = Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(TICK):
                if cancel.is_set():
                    future.cancel()
                    raise Cancelled
                if self.client and self.client.status not in ("running", "connecting"):
                    raise MachineFault("the Dask scheduler is gone")
            result: T = future.result()
            return result
        except (InputError, RunError, MachineFault, Cancelled):
            raise
        except (BrokenExecutor, CancelledError) as error:
            raise MachineFault(f"the cluster dropped a job: {error!r}") from error
        except Exception as error:
            # Dask's own errors have no common base.
            if not type(error).__module__.startswith("distributed"):
                raise
            raise MachineFault(f"the cluster failed: {error}") from error

    def run_on(self, address: str | None, function: Callable[[T], None], argument: T) -> bool:
        """On one worker, or with None on all, which only Dask can do. Says whether that worked."""
        if not (self.client and self.client.status == "running"):
            return False
        with suppress(OSError, TimeoutError):
            workers = address and [address]
            return bool(self.client.run(function, argument, workers=workers, on_error="ignore"))
        return False


@contextmanager
def connect(cluster: object, gpus: int) -> Iterator[Connection]:
    """`cluster` is a scheduler's address, a Dask client or an Executor. Only ours is closed."""
    if isinstance(cluster, Executor):
        yield Connection(cluster)
    elif isinstance(cluster, str):
        with _client(cluster) as client, connect(client, gpus) as connection:
            yield connection
    elif hasattr(cluster, "get_executor"):
        resources = {"GPU": gpus} if gpus else None
        yield Connection(Batches(cluster, resources), cluster)
    else:
        raise InputError(f"{cluster!r} is not a scheduler's address, a Dask client or an Executor")


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask; install dgm with its extra `cluster`") from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise InputError(f"--cluster {address}: {error}; write it like tcp://HOST:8786") from None
    except OSError as error:
        raise RunError(f"no Dask scheduler answers at {address}") from error
