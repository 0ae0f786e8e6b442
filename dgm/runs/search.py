"""Defines `dgm.Search`, which puts the engine in the user's own loop."""

from __future__ import annotations

import os
import secrets
import time
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np

from archive.ledger import Ledger
from archive.notes import ProblemSource
from archive.records import Failure, Result
from archive.state import RuleError
from archive.tree import Files, Tree
from dgm.engine.engine import Engine, Needs
from dgm.engine.jobs import Child, MutationJob, TrialJob, Verdict
from dgm.engine.trials import trial_job
from dgm.errors import InputError, RunError
from dgm.evaluation.gate import FileGate, guarded
from dgm.execution.workers import Parts
from dgm.mutators.briefs import markdown
from dgm.problems.problem import goal
from dgm.problems.results import is_result, read_result
from dgm.results.run import Run
from dgm.runs.evolve import gate_for, seed_of, settings_for
from dgm.runs.start import Recipe, start

_writers: weakref.WeakValueDictionary[Path, Search] = weakref.WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Job:
    """Asks for one child. It can be pickled, and told to the same search after a resume.

    Attributes:
        id: the attempt that it will be.
        parent: the id of the member whose `files` it is to start from.
        rng: the randomness that makes the run repeatable.
        brief: the goal, the parent's results and what was tried, as Markdown.
    """

    id: int
    parent: int
    files: Files = field(repr=False)
    rng: np.random.Generator = field(repr=False)
    brief: str = field(repr=False)
    _search: str = field(repr=False)


class Search:
    """Ask for a parent, make and score a child in any way you like, and tell the result.

    Args:
        files: the seed, as text by path.
        score: the seed's result: a number, or a scorer's dict. A resumed search needs none.
        out: a new folder for the run. Without it no file is left behind.
        resume: continue the run in `out`, if there is one. Jobs that were open are asked again.

    The other arguments are those of `dgm.evolve`.
    """

    def __init__(
        self,
        files: Mapping[str, str],
        *,
        score: object = None,
        direction: str = "maximize",
        strategy: object = "archive",
        seed: int = 0,
        capacity: int | None = None,
        settings: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        resume: bool = False,
        accept_changes: bool = False,
    ) -> None:
        search, stop = {"seed": seed, "capacity": capacity}, {"crashes": 1_000_000}
        chosen = settings_for("search", direction, strategy, search, stop, settings)
        if chosen.stop.cost:
            raise InputError("dgm cannot see what your own loop spends; use another stop")
        if chosen.stop.tune:
            raise InputError("stop.tune needs a scorer, which only dgm.evolve and dgm.run have")
        if chosen.score.noisy:
            raise InputError("score.noisy needs repeats, which only dgm.evolve can ask for")
        self._settings = chosen = chosen.override({"score.noisy": False})
        if chosen.mutator.max_similarity:
            raise InputError("mutator.max_similarity cannot send back a child that you have scored")
        tree, path = seed_of(files), None if out is None else Path(out).absolute()

        def parts(ledger: Ledger) -> AbstractContextManager[Parts]:
            self._told = _Told(gate_for(ledger, chosen, tree))
            return nullcontext(Parts(None, self._told))

        # A notebook's cell that is run again makes the new search before it drops the old one.
        if resume and path and (earlier := _writers.get(path.resolve())):
            earlier.close()
        own = None if isinstance(strategy, str) else strategy
        with ExitStack() as stack:
            recipe = Recipe(
                chosen,
                lambda: tree,
                parts,
                path,
                resume,
                accept_changes,
                own,
                needs=Needs(records=True),
            )
            started = stack.enter_context(start(recipe))
            self._started, self._ledger, self._engine = started, started.ledger, started.engine
            self._run, ending = started.open(), stack.enter_context(started.running())
            self._name = self._ledger.read(ProblemSource).search or secrets.token_hex(8)
            self._ledger.write(ProblemSource(search=self._name))
            self._open: dict[int, tuple[MutationJob, float]] = {}
            self._lock, self._clock = RLock(), time.monotonic()
            self._tell_of_seed(tree, score)
            self._close = weakref.finalize(
                self, _end, stack.pop_all(), self._engine, ending, self._run
            )
        if path:
            _writers[path.resolve()] = self

    @property
    def run(self) -> Run:
        """This is the run so far, for analysis."""
        return self._run

    def ask(self) -> Job | None:
        """Return the next job, or None if a stop or a window in `settings` allows none."""
        with self._lock:
            engine = self._current_engine()
            asked = None if engine.stop else engine.ask()
            if asked is None:
                return None
            if not (isinstance(asked, MutationJob) and asked.brief):
                raise InputError("a child of this run awaits its score; resume it with dgm.evolve")
            self._open[asked.attempt] = asked, self._clock
            brief = markdown(asked.brief, goal(self._settings, "the files that you are given"))
            rng = np.random.default_rng(asked.seed)
            return Job(
                asked.attempt, asked.parents[0], asked.parent.texts(), rng, brief, self._name
            )

    def tell(
        self,
        job: Job,
        files: Mapping[str, str] | None = None,
        score: object = None,
        *,
        failure: str | None = None,
    ) -> None:
        """Give all the child's files and its score, or else say why the attempt failed.

        After an InputError nothing has changed, and the job can be told again.
        """
        with self._lock:
            engine, asked = self._current_engine(), self._asked(job)
            if (score is None) == (failure is None) or (files is None and failure is None):
                raise InputError(
                    "tell needs the child's files and its score, or else failure='why'"
                )
            child: Tree | Failure = Failure("mutate", str(failure))
            if files is not None:
                try:
                    child = asked.parent.rewritten(files)
                except ValueError as error:
                    raise InputError(f"files: {error}") from error
                # The score goes first: a kill between the two then leaves the job open.
                self._save_score(job.id, child, asked.parent, score, failure)
            _, began = self._open.pop(job.id, (asked, self._clock))
            try:
                engine.tell(asked, Child(child), self._clock - began)
            except RuleError as error:
                self.close()
                raise RunError(str(error)) from error

    def close(self) -> None:
        """Let go of the run's folder. This also happens when the search is no longer in use."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _current_engine(self) -> Engine:
        if not self._close.alive:
            raise InputError("this search was closed, or resumed by another; use a resumed one")
        before, self._clock = self._clock, time.monotonic()
        self._engine.pass_time(self._clock - before)
        self._started.intake.take()
        return self._engine

    def _asked(self, job: Job) -> MutationJob:
        if not isinstance(job, Job):
            raise InputError(f"tell needs a job that ask gave, not {type(job).__name__}")
        if job._search != self._name:
            raise InputError(f"job {job.id} belongs to another search; tell the one that gave it")
        asked = self._open[job.id][0] if job.id in self._open else self._engine.reopen(job.id)
        if asked is None:
            raise InputError(f"job {job.id} has been told already, and its first result stands")
        self._open.setdefault(job.id, (asked, self._clock))
        return asked

    def _tell_of_seed(self, seed: Tree, score: object) -> None:
        if not self._engine.state.lineage.records:
            if score is None:
                raise InputError("give the seed's result as score=")
            self._save_score(0, seed, seed, score, None)
        self._engine.advance()

    def _save_score(
        self, attempt: int, child: Tree, parent: Tree, score: object, failure: str | None
    ) -> None:
        settings, metric = self._settings, self._settings.score.name
        if failure is None and not is_result(score, metric):
            raise InputError(
                f"the score must be a number, or a dict with {metric!r}: {score!r:.80}"
            )
        given = score if isinstance(score, Mapping) else {metric: score}
        if failure is None and (missing := settings.score.objectives.keys() - given.keys()):
            raise InputError(f"the score lacks the objective {min(missing)!r}: {score!r:.80}")
        if self._ledger.trials(child.hash):
            return
        said = read_result(score, metric) if failure is None else Failure("score", str(failure))
        self._told.outcome = said
        job = trial_job(settings, attempt, child, parent)
        try:
            verdict = self._started.parts.evaluator.evaluate(job)
        finally:
            self._started.save_calls()
        self._engine.tell(job, verdict, 0.0)


class _Told:
    """Evaluates a child by the gate, and then by the `outcome` that the user has just told."""

    outcome: Result | Failure

    def __init__(self, gate: FileGate) -> None:
        self._gate = gate

    def evaluate(self, job: TrialJob) -> Verdict:
        failure = self._gate.inspect(job.tree, job.passed if job.attempt else None)
        return Verdict(failure or guarded(self.outcome, job.purpose, self._gate.settings))


def _end(stack: ExitStack, engine: Engine, ending: dict[str, Any], run: Run) -> None:
    """Close a search.

    `run` is held until now, since one that is kept in memory closes the ledger when it goes.
    """
    with stack:
        if not engine.busy:
            ending |= {"state": "finished", "stopped_by": engine.stop}
