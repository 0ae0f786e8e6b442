"""Defines `dgm.run`, `dgm.resume` and `dgm.confirm`, which work on a problem in sandboxes."""

from __future__ import annotations

import logging
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from archive.notes import ProblemSource
from dgm import folders
from dgm.engine.engine import Needs
from dgm.errors import InputError
from dgm.execution.local import local_runner
from dgm.execution.runner import ProblemRunner
from dgm.execution.workers import Parts
from dgm.mutators.plugins import Mutate
from dgm.mutators.protocol import Mutator
from dgm.problems import load_problem
from dgm.problems.problem import Problem
from dgm.results.run import Run
from dgm.runs.carrying import Starts, carry
from dgm.runs.confirming import confirming, limits_for
from dgm.runs.reuse import task_versions
from dgm.runs.start import Recipe
from dgm.runs.tracking import Track, drive, resolved
from dgm.settings import plugins
from dgm.settings.masking import deposited
from dgm.settings.mutators import without_replaced
from dgm.settings.schema import Settings
from dgm.settings.sections import normal_key
from dgm.settings.stored import without_removed
from viability.sandbox import Sandbox

PathLike = str | os.PathLike[str]

log = logging.getLogger("dgm")


def run(
    problem: PathLike = ".",
    *,
    agent: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    mutate: Mutate | Mutator | None = None,
    strategy: object = None,
    attempts: int | None = None,
    tune: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    window: int | None = None,
    capacity: int | None = None,
    sandbox: str | Sandbox | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: Starts | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    accept_changes: bool = False,
    cluster: object = None,
    progress: bool | None = None,
    track: Track | str | None = None,
) -> Run:
    """Evolve a problem, as `dgm run` does. What is given here wins over the problem's settings.

    Args:
        problem: a problem folder, an `improve.md`, an OpenEvolve or ShinkaEvolve task, or the
            name of a bundled example.
        agent: a shell command that edits `state/`.
        model: a model that edits it, at any OpenAI-compatible `base_url`.
        mutate: a trusted function as for `evolve`, or a Mutator, in place of an agent.
        strategy: a short name, `module:object`, or a sampler, retention rule or Strategy.
        tune: further attempts that only change numbers. With no other mutator, the run only tunes.
        settings: more settings by dotted name, such as `{"stop.target": 0.9}`.
        start_from: an earlier run whose archive is carried over, a folder with one more seed, or a
            list of those.
        out: a new folder for the run; by default one under `.dgm/`.
        resume: continue the run in `out`, if there is one.
        accept_changes: as for `dgm.resume`.
        cluster: a Dask scheduler's address, a Dask client or an Executor, to do the jobs.
        progress: show progress; by default only in a notebook.
        track: a function that gets figures by name and a step, as `mlflow.log_metrics` does, after
            each attempt and at the end. Or its name as `module:function`.
    """
    track = resolved(track)
    given = {
        "mutator.command": agent,
        "mutator.model": model,
        "mutator.base_url": base_url,
        "mutator.plugin": mutate and plugins.name_of(mutate),
        "search.strategy": strategy and plugins.name_of(strategy),
        "search.seed": seed,
        "search.workers": workers,
        "search.window": window,
        "search.capacity": capacity,
        "stop.attempts": attempts,
        "stop.tune": tune,
        "sandbox.backend": sandbox and plugins.name_of(sandbox),
    }
    overrides = {**{k: v for k, v in given.items() if v is not None}, **(settings or {})}
    box = None if isinstance(sandbox, str) else sandbox
    loaded, recipe = recipe_for(problem, overrides, out, resume, is_fresh=not start_from)
    recipe = replace(
        recipe,
        parts=_parts(loaded, recipe.out, cluster, mutate, box),
        accept_changes=accept_changes,
        strategy=None if isinstance(strategy, str) else strategy,
        carry=partial(carry, start_from, loaded.settings, loaded) if start_from else None,
    )
    return drive(recipe, progress, track)


def recipe_for(
    problem: PathLike,
    overrides: Mapping[str, Any],
    out: PathLike | None,
    resume: bool,
    is_fresh: bool = True,
) -> tuple[Problem, Recipe]:
    """Load a problem, and return it with the recipe of a local run that has no mutator."""
    if replay := overrides.get("mutator.replay"):
        earlier = folders.find_run(Path(replay)).resolve()
        inherited = without_removed(folders.source_of(earlier).overrides)
        overrides = {**inherited, **overrides, "mutator.replay": str(earlier)}
    path = None if out is None else Path(out)
    is_resumed = bool(resume and path and folders.is_run(path))
    if path and is_resumed:
        overrides = _with_stored(path, overrides)
    loaded = load_problem(problem, overrides)
    loaded = _graded_as_before(loaded, path) if path and is_resumed else loaded
    source = source_note(loaded, overrides)
    if not is_resumed:
        path = _place_for(loaded, path, is_fresh)
    parts = _parts(loaded, path, None, None, None, breeds=False)
    settings = loaded.settings
    needs = Needs(only_tunes=bool(settings.stop.tune and not settings.mutator.kind))
    recipe = Recipe(settings, loaded.seed, parts, path, is_resumed, source=source, needs=needs)
    return loaded, recipe


def resume(
    path: PathLike | None = None,
    *,
    attempts: int | None = None,
    workers: int | None = None,
    settings: Mapping[str, Any] | None = None,
    problem: PathLike | None = None,
    accept_changes: bool = False,
    cluster: object = None,
    progress: bool | None = None,
    track: Track | str | None = None,
) -> Run:
    """Carry a run on, as `dgm resume` does. The default is the newest under `.dgm/`.

    Args:
        attempts: a new budget, counted from the start of the run.
        problem: where the problem is now, if it has moved.
        accept_changes: go on although the scorer, the strategy's code or a setting has changed.
            The run records it.
        track: as for `dgm.run`. A run does not keep it.
    """
    found = folders.find_run(None if path is None else Path(path))
    with closing(folders.open_ledger(found)) as ledger:
        problem = problem or stored_problem(ledger, found)
    return run(
        problem,
        attempts=attempts,
        workers=workers,
        settings=settings,
        out=found,
        resume=True,
        accept_changes=accept_changes,
        cluster=cluster,
        progress=progress,
        track=track,
    )


def confirm(
    path: PathLike | None = None,
    *,
    trials: int | None = None,
    cost: float | None = None,
    tokens: int | None = None,
    workers: int | None = None,
    problem: PathLike | None = None,
    cluster: object = None,
    progress: bool | None = None,
) -> Run:
    """Have a run's winner and seed meet more final trials, as `dgm confirm` does.

    The test ends early if the answer is clear. With no limit given, it is of the usual size.

    Args:
        trials: the most trials to add.
        cost, tokens: the most to spend on them. Otherwise the run's own caps apply.
        problem: where the problem is now, if it has moved.
    """
    found = folders.find_run(None if path is None else Path(path))
    with closing(folders.open_ledger(found)) as ledger:
        problem = problem or stored_problem(ledger, found)
        overrides = without_removed(ledger.read(ProblemSource).overrides)
        more, caps = limits_for(ledger, trials, cost, tokens)
    loaded = load_problem(
        problem, overrides | caps | ({"search.workers": workers} if workers else {})
    )
    loaded = _graded_as_before(loaded, found)
    parts = _parts(loaded, found, cluster, None, None, breeds=False)
    recipe = Recipe(loaded.settings, loaded.seed, parts, found, source=source_note(loaded, {}))
    return confirming(recipe, more, progress)


def _parts(
    problem: Problem,
    path: Path | None,
    cluster: object,
    mutate: Mutate | Mutator | None,
    sandbox: Sandbox | None,
    breeds: bool = True,
) -> Callable[[Ledger], AbstractContextManager[Parts]]:
    def open_runner(ledger: Ledger) -> AbstractContextManager[ProblemRunner]:
        if cluster is None:
            return local_runner(problem.with_seed(ledger.seed()), path, sandbox)
        if sandbox:
            raise InputError("workers cannot be given a sandbox object; name it as module:object")
        from dgm.execution.cluster.runner import on_cluster

        return on_cluster(cluster, problem, ledger.seed(), path)

    @contextmanager
    def parts(ledger: Ledger) -> Iterator[Parts]:
        with open_runner(ledger) as runner:
            yield runner.parts(runner.mutator(ledger.seed(), mutate) if breeds else None)

    return parts


def _graded_as_before(problem: Problem, run: Path) -> Problem:
    """Keep a run that matched answers exactly to that rule, so that its trials stay comparable."""
    with closing(folders.open_ledger(run)) as ledger:
        if problem.settings.suite.match or Settings.of(ledger).suite.match != "exact":
            return problem
    return replace(problem, settings=problem.settings.override({"suite.match": "exact"}))


def _with_stored(path: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return these overrides on top of the ones that the run was given before."""
    source = folders.source_of(path)
    if source.swarm:
        again = f"dgm evaluate --out {shlex.quote(str(path))}"
        raise InputError(f"{path} is a swarm's run; carry it on with `{again}`")
    return {**without_replaced(without_removed(source.overrides), overrides), **overrides}


def _place_for(problem: Problem, out: Path | None, is_fresh: bool) -> Path:
    problem.seed()  # One that cannot be read leaves no folder behind.
    check_ready(problem, out or Path())
    with suppress(InputError):
        earlier = folders.find_run(None)
        if is_fresh and not out and folders.source_of(earlier).problem == str(problem.path):
            log.info(
                "This run starts from the problem's own files, which no run changes. "
                "To build on the last one instead: dgm resume %s",
                shlex.quote(str(earlier.absolute())),
            )
    if out and out.absolute().parent.name == folders.HOME:
        folders.make_home(out.absolute().parents[1])
    return out or folders.default_folder(problem.settings.name, Path())


def check_ready(problem: Problem, run: Path) -> None:
    if problem.described_scope:
        raise InputError(
            f"the scope {problem.described_scope!r} is prose. Have `dgm run` resolve it, "
            "or list paths, as in `scope: src/parser.py, lib/`"
        )
    # Where the variant is the whole folder, it leaves runs out wherever they are kept.
    for inside in (problem.root, *problem.context.values(), *problem.secrets):
        if problem.state and run.resolve().is_relative_to(inside.resolve()):
            raise InputError(f"the run cannot be kept inside {inside}; name another --out")


def source_note(problem: Problem, overrides: Mapping[str, Any]) -> ProblemSource:
    """Return the record from which a resume loads the problem just as it is now."""
    touched = {".".join(map(normal_key, name.split(".")[:2])) for name in overrides}
    kept = {
        name: value
        for name, value in problem.settings.with_secrets().items()
        if name in touched or name.partition(".")[0] in touched
    }
    versions = task_versions(problem) if problem.settings.suite.path else {}
    path, root = str(problem.path), str(problem.root)
    return ProblemSource(
        problem=path,
        root=root,
        mutable_folder=problem.state,
        overrides=deposited(kept),
        task_versions=versions,
    )


def stored_problem(ledger: Ledger, path: Path) -> Path:
    stored = ledger.read(ProblemSource).problem
    if stored is None:
        raise InputError(
            f"{path} was made by dgm.evolve or dgm.Search; call that again with resume=True"
        )
    if not os.path.exists(stored):
        raise InputError(f"the problem is no longer at {stored}; say where it is with --problem")
    return Path(stored)
