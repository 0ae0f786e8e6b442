"""`dgm.evolve`: the engine with trusted Python functions for parts."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from archive.ledger import Ledger
from archive.records import Failure, Purpose
from dgm import plugins
from dgm.analysis.run import Run, open_run
from dgm.engine import folder, sitting
from dgm.engine.jobs import Child, EvaluationJob, MutationJob, Verdict
from dgm.engine.loop import Parts
from dgm.engine.workers import InlineExecutor, Workers
from dgm.errors import InputError
from dgm.progress import watching
from dgm.scoring.results import guarded, read_result
from dgm.settings import Settings
from dgm.variants import Files, files_of, tree_of

Mutate = Callable[[Files, np.random.Generator], Mapping[str, str]]
Scorer = Callable[..., object]

CRASHES = 50
"""A function costs nothing to call again, so it gets more tries than an agent."""


def evolve(
    files: Mapping[str, str],
    mutate: Mutate,
    score: Scorer,
    *,
    direction: str = "maximize",
    gate: Callable[[Files], object] | None = None,
    holdout: Scorer | None = None,
    strategy: object = "archive",
    attempts: int | None = None,
    seed: int = 0,
    workers: int = 1,
    window: int | None = None,
    capacity: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Run:
    """Evolve `files` with trusted functions, in this process and with no sandbox.

    Args:
        files: the seed, as text by path.
        mutate: takes a parent's files and a numpy Generator, and returns all the child's files.
        score: takes files, and a Generator too if it has a second parameter. It returns a number,
            or a dict with `score` and optionally other metrics, `behavior`, `cases`, `feedback`.
        gate: takes files. It rejects them by returning False or a reason, or by raising.
        holdout: like `score`, and called only for the winner and the seed.
        strategy: a short name, `module:object`, or a sampler, retention rule or Strategy.
        settings: more settings by dotted name, such as `{"stop.target": 0.9}`.
        out: a new folder for the run. Without it no file is left behind.
        resume: continue the run in `out`, if there is one.
    """
    chosen = Settings.parse(
        {
            "name": "evolve",
            "score": {"direction": direction},
            "search": {
                "strategy": plugins.name_of(strategy),
                "seed": seed,
                "workers": workers,
                "window": window,
                "capacity": capacity,
            },
            "stop": {"attempts": attempts, "crashes": CRASHES},
        }
    ).override(settings or {})
    if isinstance(strategy, str):
        strategy = chosen.search.strategy
    stop = chosen.stop
    if (stop.attempts, stop.time, stop.target, stop.stale) == (None,) * 4:
        raise InputError("the run would never end; give attempts= or another stop condition")
    if stop.cost or stop.tokens:
        raise InputError("dgm.evolve cannot see what its functions spend; use another stop")
    try:
        seed_tree = tree_of(files)
    except ValueError as error:
        raise InputError(f"files: {error}") from error
    judge = FunctionJudge(chosen, gate, _with_rng(score), holdout and _with_rng(holdout))
    parts = Parts(plugins.strategy_from(strategy), FunctionMutator(mutate), judge, briefed=False)
    fill = partial(sitting.begin, settings=chosen, seed=seed_tree, notes={"sandbox": "none"})

    def carry_on(ledger: Ledger) -> None:
        if ledger.mutation(0).outcome != seed_tree.hash:
            raise InputError(f"the run in {out} began from other files; name a new folder")
        ledger.sync_lazily()
        count = chosen.search.workers
        executor = Workers.threads(count) if count > 1 else InlineExecutor()
        with watching(chosen, progress) as watch:
            sitting.sit(ledger, chosen, parts, executor, Event(), watch)

    if out is None:
        ledger = Ledger.create(None)
        fill(ledger)
        carry_on(ledger)
        return Run(ledger, None)
    path = Path(out)
    again = resume and folder.is_run(path)
    with folder.reopened_run(path) if again else folder.new_run(path, fill) as ledger:
        carry_on(ledger)
    return open_run(path)


@dataclass(frozen=True)
class FunctionMutator:
    function: Mutate

    def mutate(self, job: MutationJob) -> Child:
        try:
            files = self.function(files_of(job.parent), np.random.default_rng(job.seed))
            return Child(tree_of(files))
        except Exception as error:  # noqa: BLE001 - recorded as the attempt's failure
            return Child(_failure("mutate", error), log=traceback.format_exc())


@dataclass(frozen=True)
class FunctionJudge:
    settings: Settings
    gate: Callable[[Files], object] | None
    score: Callable[[Files, int], object]
    holdout: Callable[[Files, int], object] | None
    fingerprint = "in process"

    @property
    def has_holdout(self) -> bool:
        return self.holdout is not None

    def evaluate(self, job: EvaluationJob) -> Verdict:
        scorer = self.holdout if self.holdout and job.purpose is Purpose.HOLDOUT else self.score
        stage = "gate"
        try:
            if self.gate and (reason := _objection(self.gate(files_of(job.tree)))):
                return Verdict(Failure(stage, reason))
            stage = "score"
            returned = scorer(files_of(job.tree), job.seed)
        except Exception as error:  # noqa: BLE001 - recorded as the attempt's failure
            return Verdict(_failure(stage, error), traceback.format_exc())
        return Verdict(
            guarded(read_result(returned, self.settings.score.name), job.purpose, self.settings)
        )


def _objection(answer: object) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    return "" if answer else "the gate function rejected it"


def _with_rng(scorer: Scorer) -> Callable[[Files, int], object]:
    parameters = inspect.signature(scorer).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(required) < 2:
        return lambda files, _: scorer(files)
    return lambda files, seed: scorer(files, np.random.default_rng(seed))


def _failure(stage: str, error: Exception) -> Failure:
    return Failure(stage, f"{type(error).__name__}: {error}"[:2000])
