"""Defines `dgm.ablate`, which puts an ablation's parts together."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from archive.notes import Ending, ProblemSource, ScorerRecord, Setup
from archive.records import Purpose
from dgm import folders
from dgm.engine.jobs import ScorerFacts
from dgm.errors import InputError, RunError
from dgm.evaluation.function import FunctionEvaluator, GateFunction, ScoreFunction
from dgm.execution.driver import between_steps
from dgm.execution.local import local_runner
from dgm.execution.workers import Parts, Workers
from dgm.problems import load_problem
from dgm.problems.problem import Problem
from dgm.problems.scorer import Tasks
from dgm.results.ablation.findings import AblationNote, AblationRequest
from dgm.results.ablation.result import FOLDER, IN_MEMORY, Ablation, ablation_of
from dgm.results.history import History
from dgm.results.run import Run, history_of, open_run
from dgm.runs.ablation.edits import Edits
from dgm.runs.ablation.measuring import Measurer
from dgm.runs.ablation.procedure import Procedure
from dgm.runs.evolve import gate_for
from dgm.runs.fingerprint import fingerprint
from dgm.runs.launch import PathLike, stored_problem
from dgm.runs.progress import status_line
from dgm.runs.reuse import HARMLESS, OF_THE_MODEL, SHAPING
from dgm.settings.schema import Settings
from dgm.settings.stored import differences, to_load_again
from viability.faults import MachineFault

FEWEST_BY_DEFAULT = 200

log = logging.getLogger("dgm")


def ablate(
    run: Run | PathLike | None = None,
    score: ScoreFunction | None = None,
    *,
    tasks: Iterable[object] | None = None,
    trial: ScoreFunction | None = None,
    gate: GateFunction | None = None,
    trials: int | None = None,
    keep: float | None = None,
    settings: Mapping[str, Any] | None = None,
    problem: PathLike | None = None,
    progress: bool | None = None,
) -> Ablation:
    """Take the winner's edits out one at a time, and find a smaller variant that keeps the gain.

    Args:
        run: a run or its folder; by default the newest under `.dgm/`.
        score, tasks, trial, gate: for a run of functions, those that `evolve` was given.
        trials: the budget, in which a scorer with no tasks uses one for each evaluation. By default
            it is that of the last ablation, or else half of what the run used and at least 200.
        keep: the share of the gain to keep; by default all if scores are exact, and else 0.8.
        settings: changes for the ablation alone, such as `{"search.workers": 8, "stop.cost": 5}`.
        problem: where the problem is now, if it has moved.
        progress: show progress; by default only in a notebook.
    """
    if trials is not None and not (isinstance(trials, int) and trials > 0):
        raise InputError(f"trials must be a whole number above 0, not {trials!r}")
    if keep is not None and not 0 < keep <= 1:
        raise InputError(f"keep is a share of the gain, above 0 and at most 1, not {keep!r}")
    history = history_of(run if isinstance(run, Run) else open_run(run))
    edits = _edits_of(history)
    chosen = history.settings.override(settings or {})
    if score or trial:
        opened = _functions(history, chosen, score, tasks, trial, gate)
    else:
        given = to_load_again(history.ledger, chosen.with_secrets())
        loaded = load_problem(problem or _stored_problem(history), given)
        loaded = loaded.with_seed(history.tree(0))
        opened, chosen = _sandboxed(loaded, history.folder), loaded.settings
    try:
        with (
            folders.blaming_disks(history.folder),
            opened as parts,
            _ledger(history) as ledger,
        ):
            budget, keep = _request(history, ledger, trials, keep)
            with _measurer(history, ledger, chosen, parts, budget, progress) as measurer:
                searched = parts.scorer.tasks or ("",)
                findings = Procedure(edits, measurer, searched, budget, keep).run()
            smallest = edits.variant([number - 1 for number in findings.smallest.edits])
            ledger.write(AblationNote(ablation=findings), tree=smallest)
    except MachineFault as fault:
        raise RunError(str(fault)) from fault
    return ablation_of(history)


def _edits_of(history: History) -> Edits:
    if history.folder and folders.has_writer(history.folder):
        raise InputError(f"{history.folder} is still running; ablate it when it has stopped")
    line = [history.best()]
    while line[-1]:
        line.append(history.attempt(line[-1]).parent or 0)
    edits = Edits([(id_, history.tree(id_)) for id_ in reversed(line)])
    if not edits.all:
        what = "has the seed's files" if history.best() else "is the seed"
        raise InputError(f"the winner {what}, so there is no edit to take out")
    if history.inherits(history.best()):
        log.warning("The winner inherited files. Its edits are measured from an empty $DGM_KEEP.")
    return edits


def _stored_problem(history: History) -> Path:
    if not history.ledger.read(ProblemSource).problem:
        raise InputError(
            "this run was scored by functions, which it does not keep. In Python, give them "
            "again: dgm.ablate(run, score), or dgm.ablate(run, tasks=tasks, trial=trial)"
        )
    return stored_problem(history.ledger, history.folder or Path())


def _functions(
    history: History,
    settings: Settings,
    score: ScoreFunction | None,
    tasks: Iterable[object] | None,
    trial: ScoreFunction | None,
    gate: GateFunction | None,
) -> AbstractContextManager[Parts]:
    if history.ledger.read(ProblemSource).problem:
        raise InputError("this run's variants are scored in a sandbox, so leave out the functions")
    listed = None if tasks is None else Tasks.of(tasks, ())
    ids, known = listed.ids[0] if listed else (), tuple(history.ledger.read(ScorerRecord).tasks)
    if ids != known or not (function := trial if known else score):
        wanted = f"trial and the same {len(known)} tasks" if known else "score, and no tasks"
        raise InputError(f"give what the run was given: {wanted}")
    files = gate_for(history.ledger, settings, history.tree(0))
    # The code alone, since what a function has counted or cached differs after an interruption.
    version = fingerprint([getattr(each, "__code__", None) for each in (function, gate)])
    evaluator = FunctionEvaluator(files, function, gate, None, listed)
    return nullcontext(Parts(None, evaluator, ScorerFacts(version, tasks=ids)))


@contextmanager
def _sandboxed(problem: Problem, run: Path | None) -> Iterator[Parts]:
    with local_runner(problem, run) as runner:
        tasks = runner.task_ids()[0] if problem.scorer.has_tasks else ()
        scorer = ScorerFacts(runner.version.fingerprint, tasks=tasks)
        yield Parts(None, runner, scorer, runner.sandbox_name, runner.cancel, runner.models.meter)


def _ledger(history: History) -> AbstractContextManager[Ledger]:
    if not history.folder:
        if history not in IN_MEMORY:
            IN_MEMORY[history] = Ledger.create(None)
        return nullcontext(IN_MEMORY[history])
    if not folders.is_run(folder := history.folder / FOLDER):
        notes = Setup(settings=history.settings.to_json()), Ending(state="finished")
        with folders.new_run(folder, lambda ledger: ledger.write(*notes)):
            pass  # Opened anew, since a new run's folder is removed after bad input.
    log.info("Ablation: %s", folder, extra={"folder": history.folder})
    return folders.reopened_run(folder)


def _request(
    history: History, ledger: Ledger, trials: int | None, keep: float | None
) -> tuple[int, float | None]:
    """Settle and store the budget and `keep`.

    What is not given is as it was last time, so that a bare call carries an ablation on.
    """
    counts, last = history.ledger.trial_counts(), ledger.read(AblationNote).request
    usual = max(FEWEST_BY_DEFAULT, (counts[Purpose.SEARCH] + counts[Purpose.CONFIRM]) // 2)
    budget, keep = trials or last.trials or usual, keep or last.keep
    ledger.write(AblationNote(request=AblationRequest(trials=budget, keep=keep)))
    return budget, keep


@contextmanager
def _measurer(
    history: History,
    ledger: Ledger,
    settings: Settings,
    parts: Parts,
    budget: int,
    progress: bool | None,
) -> Iterator[Measurer]:
    shaping = (*SHAPING, *OF_THE_MODEL, "suite.", "search.seed")
    changes = [
        change
        for name, change in differences(
            history.settings.flat(), settings.flat(), history.ledger.used_gateway()
        ).items()
        if name.startswith(shaping) and name not in HARMLESS
    ]
    is_same = not parts.sandbox or parts.scorer.version == history.ledger.read(ScorerRecord).scorer
    if not is_same:
        log.warning("The scorer has changed since the run, so everything is scored afresh.")
    reuses = is_same and not (changes or settings.score.noisy)
    save_calls = parts.meter.keep_in(ledger) if parts.meter else lambda: None
    with (
        _showing(progress, budget) as show,
        between_steps(show) if parts.sandbox else nullcontext(show) as watch,
        closing(Workers(parts, settings.search.workers, save_calls)) as workers,
    ):
        version = fingerprint([parts.scorer.version, changes])
        yield Measurer(history, ledger, settings, version, reuses, workers, watch)


@contextmanager
def _showing(progress: bool | None, budget: int) -> Iterator[Callable[[int], None]]:
    with status_line(progress) as line:

        def show(used: int) -> None:
            if line and line.is_due():
                line.show([f"trial {used} of at most {budget}"], used, budget)

        yield show
