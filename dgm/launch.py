"""`dgm.run` and `dgm.resume`: the engine on a problem, with sandboxed parts."""

from __future__ import annotations

import logging
import os
import shlex
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from dgm import plugins
from dgm.analysis.run import Run, open_run
from dgm.assembly import Workshop, assemble
from dgm.engine import folder, sitting
from dgm.engine.interrupts import between_steps
from dgm.engine.loop import Parts
from dgm.engine.workers import Workers
from dgm.errors import InputError
from dgm.in_process import Mutate
from dgm.problems import load_problem
from dgm.problems.problem import Problem
from dgm.progress import watching
from dgm.scoring.judge import VersionedJudge
from dgm.scoring.version import changed_names
from dgm.sections import normal_key
from viability.sandbox import Sandbox

PathLike = str | os.PathLike[str]

log = logging.getLogger("dgm")


def run(
    problem: PathLike = ".",
    *,
    agent: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    mutate: Mutate | None = None,
    strategy: object = None,
    attempts: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    window: int | None = None,
    capacity: int | None = None,
    sandbox: str | Sandbox | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    cluster: object = None,
    progress: bool | None = None,
) -> Run:
    """Evolve a problem, as `dgm run` does. What is given here wins over the problem's settings.

    Args:
        problem: a problem folder, an `improve.md`, an OpenEvolve or ShinkaEvolve task, or the
            name of a bundled example.
        agent: a shell command that edits `state/`.
        model: a model that edits it, at any OpenAI-compatible `base_url`.
        mutate: a trusted function in place of an agent, as for `evolve`.
        strategy: a short name, `module:object`, or a sampler, retention rule or Strategy.
        settings: more settings by dotted name, such as `{"stop.target": 0.9}`.
        out: a new folder for the run; by default one under `.dgm/`.
        resume: continue the run in `out`, if there is one.
        cluster: a Dask scheduler's address, a Dask client or an Executor, to do the jobs.
        progress: show progress; by default only in a notebook.
    """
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
        "sandbox.backend": sandbox and plugins.name_of(sandbox),
    }
    overrides = {**{k: v for k, v in given.items() if v is not None}, **(settings or {})}
    objects = {"mutate": mutate, "strategy": strategy, "sandbox": sandbox}
    launch = _Launch(
        {k: v for k, v in objects.items() if not isinstance(v, str | None)}, cluster, progress
    )
    if replay := overrides.get("mutator.replay"):
        with closing(folder.open_ledger(earlier := folder.find_run(Path(replay)))) as ledger:
            inherited = ledger.note("overrides") or {}
        overrides = {**inherited, **overrides, "mutator.replay": str(earlier.resolve())}
    if resume and out and folder.is_run(Path(out)):
        return launch.resume(Path(out), problem, overrides, accept_changes=False)
    return launch.start(
        load_problem(problem, overrides), overrides, None if out is None else Path(out)
    )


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
) -> Run:
    """Carry a run on, as `dgm resume` does. By default, the newest under `.dgm/`.

    Args:
        attempts: a new budget, counted from the start of the run.
        problem: where the problem is now, if it has moved.
        accept_changes: go on although the scorer or a setting has changed. The run records it.
    """
    given = {"stop.attempts": attempts, "search.workers": workers}
    overrides = {**{k: v for k, v in given.items() if v is not None}, **(settings or {})}
    found = folder.find_run(None if path is None else Path(path))
    return _Launch({}, cluster, progress).resume(found, problem, overrides, accept_changes)


class _Launch:
    """`objects` are the parts that were passed as such, and not by a name that a run can keep."""

    def __init__(self, objects: Mapping[str, Any], cluster: object, progress: bool | None) -> None:
        self._objects, self._cluster, self._progress = objects, cluster, progress

    def start(self, problem: Problem, overrides: Mapping[str, Any], out: Path | None) -> Run:
        seed, settings = problem.seed(), problem.settings
        if problem.described_scope:
            raise InputError(
                f"the scope {problem.described_scope!r} is prose. Have `dgm run` resolve it, "
                "or list paths, as in `scope: src/parser.py, lib/`"
            )
        # Where the variant is the whole folder, it leaves runs out wherever they are kept.
        for inside in (problem.root, *problem.context.values(), *problem.secrets):
            if problem.state and (out or Path()).resolve().is_relative_to(inside.resolve()):
                raise InputError(f"the run cannot be kept inside {inside}; name another --out")
        notes = origin_notes(problem, overrides)
        if earlier := None if out else _earlier_run(problem):
            log.info(
                "This run starts from the problem's own files, which no run changes. "
                "To build on the last one instead: dgm resume %s",
                shlex.quote(str(earlier.absolute())),
            )
        path = out or folder.default_folder(settings.name, Path())
        fill = partial(sitting.begin, settings=settings, seed=seed, notes=notes)
        with (
            folder.new_run(path, fill) as ledger,
            self._workshop(problem, ledger, path) as workshop,
        ):
            self._sit(ledger, workshop, path, {})
        return open_run(path)

    def resume(
        self, path: Path, moved: PathLike | None, overrides: Mapping[str, Any], accept_changes: bool
    ) -> Run:
        with folder.reopened_run(path) as ledger:
            if ledger.note("swarm"):
                again = f"dgm evaluate --out {shlex.quote(str(path))}"
                raise InputError(f"{path} is a swarm's run; carry it on with `{again}`")
            overrides = {**(ledger.note("overrides") or {}), **overrides}
            problem = load_problem(moved or _stored_problem(ledger, path), overrides)
            with self._workshop(problem, ledger, path) as workshop:
                accepted = review_changes(ledger, problem, workshop.judge(), accept_changes)
                self._sit(ledger, workshop, path, origin_notes(problem, overrides) | accepted)
        return open_run(path)

    def _workshop(
        self, problem: Problem, ledger: Ledger, path: Path
    ) -> AbstractContextManager[Workshop]:
        if self._cluster is None:
            return assemble(problem, path, self._objects.get("sandbox"))
        if "sandbox" in self._objects:
            raise InputError("workers cannot be given a sandbox object; name it as module:object")
        from dgm.cluster.driver import on_cluster

        return on_cluster(self._cluster, problem, ledger.seed(), path)

    def _sit(
        self, ledger: Ledger, workshop: Workshop, path: Path, notes: Mapping[str, Any]
    ) -> None:
        settings, judge = workshop.problem.settings, workshop.judge()
        strategy = plugins.strategy_from(self._objects.get("strategy", settings.search.strategy))
        mutator = workshop.mutator(ledger.seed(), self._objects.get("mutate"))
        workshop.models.check_budget()
        parts = Parts(strategy, mutator, judge, workshop.models.meter)
        ledger.add_notes({**notes, **judging_notes(workshop)})
        log.info("Run: %s", path, extra={"run": path})
        executor = Workers.threads(settings.search.workers)
        with watching(settings, self._progress) as watch, between_steps(watch) as watch:
            sitting.sit(ledger, settings, parts, executor, workshop.cancel, watch)


def _earlier_run(problem: Problem) -> Path | None:
    """The newest run here, if it is of this problem."""
    with suppress(InputError), closing(folder.open_ledger(run := folder.find_run(None))) as ledger:
        return run if ledger.note("problem") == str(problem.path) else None
    return None


def origin_notes(problem: Problem, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The notes from which a later sitting loads the problem just as this one did."""
    touched = {".".join(map(normal_key, name.split(".")[:2])) for name in overrides}
    kept = {
        name: value
        for name, value in problem.settings.flat().items()
        if name in touched or name.partition(".")[0] in touched
    }
    return {"problem": str(problem.path), "root": str(problem.root), "overrides": kept}


def judging_notes(workshop: Workshop) -> dict[str, Any]:
    version = workshop.judge().version
    scorer = {"scorer": version.fingerprint, "scorer_files": version.files}
    return {**scorer, "sandbox": workshop.sandbox_name}


def _stored_problem(ledger: Ledger, path: Path) -> Path:
    stored = ledger.note("problem")
    if stored is None:
        raise InputError(f"{path} was made by dgm.evolve; call that again with resume=True")
    if not os.path.exists(stored):
        raise InputError(f"the problem is no longer at {stored}; say where it is with --problem")
    return Path(stored)


def review_changes(
    ledger: Ledger, problem: Problem, judge: VersionedJudge, accept: bool
) -> dict[str, Any]:
    """Name what differs from the last sitting, and refuse what could bend the results."""
    done, budget = len(ledger.elapsed()) - 1, problem.settings.stop.attempts
    if budget is not None and budget < done:
        raise InputError(f"the run has made {done} attempts, so its budget cannot be {budget}")
    changes = sitting.check_settings(ledger, problem.settings)
    grave = [change for name, change in changes.items() if not name.startswith(sitting.FREE)]
    files = changed_names(ledger.note("scorer_files") or judge.version.files, judge.version.files)
    if files:
        grave.append(f"the scorer has changed ({', '.join(files[:5])})")
    if grave and not accept:
        raise InputError(
            f"{'; '.join(grave)}. Later results would not be comparable with earlier ones. "
            "Undo that, start a new run, or pass --accept-changes."
        )
    for change in dict.fromkeys([*changes.values(), *grave]):
        log.info("Changed: %s.", change)
    record = [{"after_attempt": done, "change": change} for change in grave]
    return {"accepted_changes": [*(ledger.note("accepted_changes") or []), *record]}
