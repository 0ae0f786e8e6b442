"""Defines `dgm.evolve`, which runs the engine with trusted Python functions as its parts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from archive.ledger import Ledger
from archive.tree import Tree, digest
from dgm.engine.engine import Needs
from dgm.engine.final.testing import Confirmation
from dgm.engine.jobs import ScorerFacts
from dgm.errors import InputError
from dgm.evaluation.function import FunctionEvaluator, GateFunction, ScoreFunction
from dgm.evaluation.gate import FileGate
from dgm.evaluation.masking import MaskedEvaluator
from dgm.execution.workers import Parts
from dgm.mutators.masking import MaskedMutator
from dgm.mutators.plugins import FunctionMutator, Mutate
from dgm.problems.problem import scope_of
from dgm.problems.scorer import Tasks
from dgm.results.run import Run
from dgm.runs.carrying import Starts, carry
from dgm.runs.confirming import confirming
from dgm.runs.start import Recipe
from dgm.runs.tracking import Track, drive, resolved
from dgm.settings import plugins
from dgm.settings.schema import Settings

CRASHES = 50
"""A function costs nothing to call again, so it gets more tries than an agent."""


def evolve(
    files: Mapping[str, str],
    mutate: Mutate | None,
    score: ScoreFunction | None = None,
    *,
    tasks: Iterable[object] | None = None,
    trial: ScoreFunction | None = None,
    holdout_tasks: Iterable[object] | None = None,
    direction: str = "maximize",
    gate: GateFunction | None = None,
    holdout: ScoreFunction | None = None,
    strategy: object = "archive",
    attempts: int | None = None,
    tune: int = 0,
    seed: int = 0,
    workers: int = 1,
    window: int | None = None,
    capacity: int | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: Starts | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    accept_changes: bool = False,
    confirm: int | None = None,
    progress: bool = False,
    track: Track | str | None = None,
) -> Run:
    """Evolve `files` with trusted functions, in this process and with no sandbox.

    Args:
        files: the seed, as text by path.
        mutate: takes a parent's files and a numpy Generator, and returns all the child's files.
            With None, the run only tunes.
        score: takes files, and a Generator too if it has a second parameter. It returns a number,
            or a dict with `score` and optionally other metrics, `behavior`, `cases`, `feedback`.
            A parameter named `keep` gets the path of the variant's kept files, here as in `trial`.
        tasks: strings, or dicts with an `id`. With `trial` they stand in for `score`.
        trial: takes files, a task and a Generator, and returns a boolean or what `score` may.
        holdout_tasks: tasks that only the winner and the seed meet, at the end.
        gate: takes files. It rejects them by returning False or a reason, or by raising.
        holdout: like `score`, and called only for the winner and the seed.
        strategy: a short name, `module:object`, or a sampler, retention rule or Strategy.
        tune: further attempts that only change numbers.
        settings: more settings by dotted name, such as `{"stop.target": 0.9}`.
        start_from: an earlier run whose archive is carried over, one more seed like `files`, or a
            list of those.
        out: a new folder for the run. Without it no file is left behind.
        resume: continue the run in `out`, if there is one.
        accept_changes: go on with other tasks or a changed strategy. The run records it.
        confirm: run up to this many more final trials of the run in `out`, in place of a search.
        track: a function that gets figures by name and a step, as `mlflow.log_metrics` does, after
            each attempt and at the end. Or its name as `module:function`.
    """
    track = resolved(track)
    search = {"seed": seed, "workers": workers, "window": window, "capacity": capacity}
    stops = {"attempts": attempts, "tune": tune, "crashes": CRASHES}
    chosen = settings_for("evolve", direction, strategy, search, stops, settings)
    stop, tree = chosen.stop, seed_of(files)
    listed, scorer = _tasks_of(score, tasks, trial, holdout_tasks, holdout)
    if stop.cost and not listed:
        raise InputError("dgm cannot see what your functions spend; use another stop")
    only_tunes = mutate is None and stop.tune > 0
    ends = {stop.attempts, stop.trials, stop.time, stop.target, stop.stale, stop.cost}
    if ends == {None} and not only_tunes:
        raise InputError("the run would never end; give attempts= or another stop condition")

    def parts(ledger: Ledger) -> AbstractContextManager[Parts]:
        ledger.sync_lazily()
        function, files_gate = trial or score, gate_for(ledger, chosen, tree)
        evaluator = FunctionEvaluator(
            files_gate, cast(ScoreFunction, function), gate, holdout, listed
        )
        mask = chosen.mask()
        mutator = None if only_tunes else MaskedMutator(FunctionMutator(cast(Mutate, mutate)), mask)
        return nullcontext(Parts(mutator, MaskedEvaluator(evaluator, mask), scorer))

    path, own = None if out is None else Path(out), None if isinstance(strategy, str) else strategy
    needs = Needs(briefs=False, only_tunes=only_tunes)
    recipe = Recipe(chosen, lambda: tree, parts, path, resume, accept_changes, own, needs=needs)
    if confirm is not None:
        return confirming(recipe, Confirmation(confirm), progress)
    if start_from:
        recipe = replace(recipe, carry=partial(carry, start_from, chosen, None))
    return drive(recipe, progress, track)


def _tasks_of(
    score: object, tasks: object, trial: object, held_out: object, holdout: object
) -> tuple[Tasks | None, ScorerFacts]:
    if (tasks is None) != (trial is None) or (tasks is None and (held_out or score is None)):
        raise InputError("give score, or else tasks and trial; holdout_tasks needs those two")
    if tasks is None:
        return None, ScorerFacts(holdout=("",) * bool(holdout))
    listed = Tasks.of(tasks, () if held_out is None else held_out)
    search, ids, marks, _ = listed.ids
    version = digest(repr(search).encode())
    return listed, ScorerFacts(
        version, {"the tasks": version}, search, ids or ("",) * bool(holdout), marks
    )


def settings_for(
    name: str,
    direction: str,
    strategy: object,
    search: Mapping[str, Any],
    stop: Mapping[str, Any],
    more: Mapping[str, Any] | None,
) -> Settings:
    """Build the settings of a run that has no problem folder, and refuse any it cannot obey."""
    search = {**search, "strategy": plugins.name_of(strategy)}
    given = {"name": name, "score": {"direction": direction}, "search": search, "stop": stop}
    settings = Settings.parse(given).override(more or {})
    if settings.stop.tokens:
        raise InputError("dgm cannot see what your functions spend; use another stop")
    for key in (k for k in ("compile", "smoke", "same", "critic") if getattr(settings.gate, k)):
        raise InputError(f"gate.{key} needs a problem folder; with functions, check it in your own")
    return settings


def seed_of(files: object) -> Tree:
    try:
        return Tree().rewritten(files)
    except ValueError as error:
        raise InputError(f"files: {error}") from error


def gate_for(ledger: Ledger, settings: Settings, seed: Tree) -> FileGate:
    if ledger.mutation(0).outcome != seed.hash:
        raise InputError("the run in that folder began from other files; name a new folder")
    return FileGate(settings, scope_of(settings))
