"""Trusted Python functions as the scorer, and as a last stage of the gate."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from archive.records import Failure, Purpose
from archive.tree import Files
from dgm.engine.jobs import PASSED, TrialJob, Verdict
from dgm.errors import RunError
from dgm.evaluation.gate import FileGate, guarded
from dgm.problems.results import read_result, read_trial
from dgm.problems.scorer import Tasks
from dgm.workspaces.kept import KEEP, KeptFolder
from viability.faults import MachineFault

ScoreFunction = Callable[..., object]
GateFunction = Callable[[Files], object]


class FunctionEvaluator:
    """Gates and scores a variant in this process. With `tasks`, `score` runs one trial."""

    def __init__(
        self,
        files: FileGate,
        score: ScoreFunction,
        gate: GateFunction | None = None,
        holdout: ScoreFunction | None = None,
        tasks: Tasks | None = None,
    ) -> None:
        self._files, self._settings, self._gate, self._tasks = files, files.settings, gate, tasks
        self._score = _with_rng(score, 2 if tasks else 1)
        self._holdout = _with_rng(holdout, 1) if holdout else self._score
        self._keeps = any("keep" in inspect.signature(f).parameters for f in (score, holdout) if f)

    def evaluate(self, job: TrialJob) -> Verdict:
        if not self._keeps:
            return self._verdict(job, None)
        kept = KeptFolder(job.inherited, self._files.scope)
        with TemporaryDirectory(prefix="dgm-") as folder:
            kept.lay(Path(folder))
            verdict = self._verdict(job, Path(folder, KEEP))
            if job.purpose is not Purpose.HOLDOUT:
                kept.gather()
        outcome = kept.left if isinstance(kept.left, Failure) else verdict.outcome
        return replace(verdict, outcome=outcome, kept=kept.changed)

    def _verdict(self, job: TrialJob, keep: Path | None) -> Verdict:
        stage, metric = "gate", self._settings.score.name
        try:
            if not job.task and (failure := self._admit(job)):
                return Verdict(failure)
            if job.purpose is Purpose.GATE:
                return Verdict(PASSED)
            stage = "score"
            if self._tasks and job.task:
                returned = self._score(job.seed, keep, job.tree.texts(), self._tasks[job.task])
                result, trace, cost = read_trial(returned, metric)
            else:
                scorer = self._holdout if job.purpose is Purpose.HOLDOUT else self._score
                result = read_result(scorer(job.seed, keep, job.tree.texts()), metric)
                trace, cost = "", None
        except Exception as error:
            if job.task and isinstance(error, RunError | ConnectionError):
                raise MachineFault(f"the trial of {job.task} met a fault: {error!r}") from error
            return Verdict(Failure.of(stage, error), traceback.format_exc())
        return Verdict(guarded(result, job.purpose, self._settings), trace, cost=cost, trace=trace)

    def _admit(self, job: TrialJob) -> Failure | None:
        if failure := self._files.inspect(job.tree, job.passed if job.attempt else None):
            return failure
        reason = self._gate and _objection(self._gate(job.tree.texts()))
        return Failure("gate", reason) if reason else None


def _objection(answer: object) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    return "" if answer else "the gate function rejected it"


def _with_rng(scorer: ScoreFunction, given: int) -> Callable[..., object]:
    """Wrap a scorer to take a seed and a folder first.

    It gets a Generator if it has a parameter for one, and the folder if it has one named `keep`.
    """
    named = inspect.signature(scorer).parameters
    parameters = [parameter for name, parameter in named.items() if name != "keep"]
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    takes_more = any(p.kind is p.VAR_POSITIONAL or p.name == "rng" for p in parameters)
    takes_rng = len(required) > given or (given == 2 and takes_more)

    def wrapped(seed: int, keep: Path | None, *arguments: object) -> object:
        more: dict[str, object] = {"keep": keep} if "keep" in named else {}
        if takes_rng and more and "rng" in named:
            more["rng"] = np.random.default_rng(seed)
        elif takes_rng:
            arguments = (*arguments, np.random.default_rng(seed))
        return scorer(*arguments, **more)

    return wrapped
