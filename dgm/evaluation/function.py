"""Trusted Python functions as the scorer, and as a last stage of the gate."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable

import numpy as np

from archive.records import Failure, Purpose
from archive.tree import Files
from dgm.engine.jobs import EvaluationJob, Verdict
from dgm.evaluation.gate import FileGate, guarded
from dgm.problems.results import read_result

ScoreFunction = Callable[..., object]
GateFunction = Callable[[Files], object]


class FunctionEvaluator:
    def __init__(
        self,
        files: FileGate,
        score: ScoreFunction,
        gate: GateFunction | None = None,
        holdout: ScoreFunction | None = None,
    ) -> None:
        self._files, self._settings, self._gate = files, files.settings, gate
        self._score, self._holdout = _with_rng(score), _with_rng(holdout or score)

    def evaluate(self, job: EvaluationJob) -> Verdict:
        if failure := self._files.inspect(job.tree, job.passed if job.attempt else None):
            return Verdict(failure)
        scorer, stage = self._holdout if job.purpose is Purpose.HOLDOUT else self._score, "gate"
        try:
            if self._gate and (reason := _objection(self._gate(job.tree.texts()))):
                return Verdict(Failure(stage, reason))
            stage = "score"
            returned = scorer(job.tree.texts(), job.seed)
        except Exception as error:  # noqa: BLE001 - recorded as the attempt's failure
            return Verdict(Failure.of(stage, error), traceback.format_exc())
        result = read_result(returned, self._settings.score.name)
        return Verdict(guarded(result, job.purpose, self._settings))


def _objection(answer: object) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    return "" if answer else "the gate function rejected it"


def _with_rng(scorer: ScoreFunction) -> Callable[[Files, int], object]:
    parameters = inspect.signature(scorer).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(required) < 2:
        return lambda files, _: scorer(files)
    return lambda files, seed: scorer(files, np.random.default_rng(seed))
