"""The driver's side: a mutator and a judge whose jobs are done by workers."""

from __future__ import annotations

import logging
import pickle
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event, Lock, Semaphore
from typing import Any

from archive.records import Call, Failure
from archive.tree import Tree
from dgm.assembly import Workshop
from dgm.cluster import worker
from dgm.cluster.connection import Connection, connect
from dgm.cluster.parcel import Parcel
from dgm.engine.jobs import Child, EvaluationJob, MutationJob, Mutator, Verdict
from dgm.errors import RunError
from dgm.models.roster import Roster
from dgm.problems.problem import Problem
from dgm.sandboxing import hidden_paths
from dgm.scoring.version import ScorerVersion
from viability.faults import Cancelled, MachineFault

log = logging.getLogger("dgm")


class Cluster(Workshop):
    """It is its own judge and mutator. Models that make children are still called from here."""

    def __init__(self, problem: Problem, seed: Tree, run: Path, connection: Connection) -> None:
        self.problem, self.cancel = problem, Event()
        self.models = Roster(problem, self.cancel)
        self.version = ScorerVersion(problem.scorer.sources, problem.scorer.terms)
        self.fingerprint, self.has_holdout = self.version.fingerprint, problem.scorer.has_holdout
        self._connection, self._parcel = connection, Parcel.of(problem, seed)
        self._workers_call_models = self.models.expect_auxiliary()
        self._scorers = Semaphore(
            problem.settings.search.scorers or problem.settings.search.workers
        )
        self._renaming = Lock()
        unlimited = {"stop.cost": None, "stop.tokens": None, "search.scorers": None}
        settings = problem.settings.flat() | unlimited
        entry, hidden = str(problem.path.relative_to(problem.folder)), hidden_paths(problem, run)
        self._order = worker.Order(
            secrets.token_hex(8), self._parcel.tree.hash, entry, settings, hidden, "describe", b""
        )

    @cached_property
    def sandbox_name(self) -> str:
        log.info("Waiting for a worker.")
        name: str = self._send(self._order, None)[0]
        log.info("Sandbox: %s, on the first worker to answer.", name)
        return name

    def judge(self) -> Cluster:
        return self

    def mutate(self, job: MutationJob) -> Child:
        child: Child = self._ask("mutate", job)
        return child

    def evaluate(self, job: EvaluationJob) -> Verdict:
        with self._scorers:
            verdict: Verdict = self._ask("evaluate", job)
        return verdict

    def admit(self, job: EvaluationJob) -> Failure | None:
        with self._scorers:
            failure: Failure | None = self._ask("admit", job)
        return failure

    def end(self, sitting: str | None = None) -> None:
        """Have the workers stop this run's jobs. Later ones go under a new name."""
        with self._renaming:
            if (name := self._order.sitting) == (sitting or name):
                self._order = replace(self._order, sitting=secrets.token_hex(8))
                self._connection.tell_all(worker.end, name)

    def _improver(self, command: str, seed: Tree) -> Mutator:
        return self

    def _agent(self, command: str) -> Mutator:
        return self

    def _ask(self, task: worker.Task, job: object) -> Any:
        """The run's caps take all that a job spends on a worker for one call."""
        order, meter = replace(self._order, task=task), self.models.meter
        if self._workers_call_models:
            with meter.admit(f"{task} job") as spent:
                result, calls = self._send(order, job)
                spent += calls
        else:
            result, _ = self._send(order, job)
        if isinstance(result, Exception):
            raise result
        return result

    def _send(self, order: worker.Order, job: object) -> tuple[Any, tuple[Call, ...]]:
        order = replace(order, job=self._parcel.dumps(job))
        try:
            if self.cancel.is_set():
                raise Cancelled
            while not (delivery := self._connection.call(worker.carry_out, order, self.cancel)):
                order = replace(order, enclosed=pickle.dumps(self._parcel.tree))
        except Cancelled:
            self.end(order.sitting)
            raise
        return self._parcel.loads(delivery.result), delivery.calls


@contextmanager
def on_cluster(cluster: object, problem: Problem, seed: Tree, run: Path) -> Iterator[Cluster]:
    with connect(cluster, problem.settings.sandbox.gpus) as connection:
        remote = Cluster(problem, seed, run, connection)
        try:
            yield remote
        except MachineFault as fault:
            raise RunError(str(fault)) from fault
        finally:
            remote.end()
