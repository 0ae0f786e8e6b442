"""`dgm.compare`: run every arm on every seed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from dgm.comparison import planning
from dgm.comparison.arms import dotted, named_arms
from dgm.comparison.outcome import Outcome, outcome_of
from dgm.comparison.problems import Functions
from dgm.comparison.processes import Died, in_processes
from dgm.comparison.progress import counting
from dgm.comparison.result import Comparison
from dgm.comparison.store import Store
from dgm.errors import InputError, RunError


def compare(
    problem: Mapping[str, Any],
    strategies: Iterable[object] | None = None,
    *,
    arms: Mapping[str, object] | None = None,
    seeds: int | Iterable[int] | None = None,
    attempts: int | None = None,
    time: float | str | None = None,
    cost: float | None = None,
    baseline: str | None = None,
    target: float | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_runs: bool = True,
    progress: bool = False,
) -> Comparison:
    """Run each arm on the same seeds with the same budget, and test each against the baseline.

    Args:
        problem: the arguments of `dgm.evolve` as a dict.
        strategies: an arm for each, by name or as an object; by default `archive` and `greedy`.
        arms: more arms by name, each a strategy or settings such as `{"search.capacity": 8}`.
            With functions, an arm may also have its own `mutate` or `gate`.
        seeds: how many, or which; by default 10.
        attempts, time, cost: the budget of each run; by default the problem's.
        baseline: the name of an arm; by default `greedy`, or else the first.
        target: a score, to which attempts are counted. Runs do not stop at it.
        settings: settings for all arms, by dotted name.
        jobs: runs at once; by default as many as keep the processors busy.
        out: a folder for the comparison. One that holds this study already is carried on.
        keep_runs: keep each run's ledger in `out`, and not only its outcome.
    """
    subject = Functions(problem)
    budget = {"attempts": attempts, "time": time, "cost": cost}
    shared = dotted(settings or {}) | dotted({k: v for k, v in budget.items() if v is not None})
    changes = planning.with_shared(subject, named_arms(strategies, arms), shared)
    study = planning.plan(subject, changes, seeds, baseline, target)
    store = None if out is None else Store(Path(out))

    def perform(run: tuple[str, int]) -> Outcome | InputError:
        arm, seed = run
        folder = store.run_folder(arm, seed) if store and keep_runs else None
        try:
            return outcome_of(subject.run(changes[arm], seed, folder))
        except InputError as error:
            return error
        except RunError as error:
            return Outcome(error=str(error))

    with store.holding(study) if store else nullcontext(study) as study:
        outcomes = store.outcomes(study) if store else {}
        todo = [run for run in study.runs if run not in outcomes or outcomes[run].error]
        results = in_processes(perform, todo, jobs or len(os.sched_getaffinity(0)))
        total = len(study.runs)
        with closing(results), counting(total - len(todo), total, progress) as count:
            for run, result in results:
                if isinstance(result, InputError):
                    raise InputError(f"arm {run[0]}, seed {run[1]}: {result}")
                outcomes[run] = Outcome(error=result.reason) if isinstance(result, Died) else result
                if store:
                    store.save(*run, outcomes[run])
                count(outcomes[run])
    return Comparison(study, outcomes, store.path if store else None)
