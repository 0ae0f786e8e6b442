"""After the search: trials of the winner and the seed that played no part in choosing."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import accumulate
from statistics import fmean

from archive.records import Estimate, Purpose, Result, Score
from dgm.engine.budget import Budget
from dgm.engine.jobs import TrialJob
from dgm.engine.seeds import derive_rng
from dgm.engine.steps import Step
from dgm.engine.trials import Trials


def assess(trials: Trials, budget: Budget) -> Step[dict[int, Estimate]]:
    """Returns the scores that have become exact."""
    winner, score, scorer = trials.state.lineage.best.id, trials.settings.score, trials.scorer
    repeats = math.ceil(score.repeats / (len(scorer.holdout) or 1)) if score.noisy else 1
    held_out = [(task, repeat) for repeat in range(repeats) for task in scorer.holdout]
    yield from _beside_seed(
        trials, [trials.job(winner, Purpose.HOLDOUT, n, t) for t, n in held_out]
    )
    if not budget.pairs_to_confirm:
        return {}
    if not score.noisy:
        return (yield from _complete(trials, budget))
    tasks, count = _shuffled(trials), budget.pairs_to_confirm
    if not scorer.tasks and (raced := trials.state.lineage.estimates.get(winner)):
        count = max(count, 2 * raced.trials - count)  # A gain that took long to show will again.
    jobs = [
        trials.job(winner, Purpose.CONFIRM, n // len(tasks), tasks[n % len(tasks)])
        for n in range(count)
    ]
    each = 2 if winner else 1
    left = budget.left_to_confirm(each * sum(bool(trials.saved(job)) for job in jobs))
    yield from _beside_seed(trials, jobs[: max(0, int(min(count, left / each)))])
    return {}


def _beside_seed(trials: Trials, jobs: list[TrialJob]) -> Step[object]:
    if not (jobs and jobs[0].attempt):
        return (yield from trials.run(jobs))
    if trials.settings.score.noisy:
        return (yield from trials.pairs(jobs, 0))
    seed = trials.tree_of(0)
    twins = [replace(job, attempt=0, tree=seed, passed=seed) for job in jobs]
    return (yield from trials.run([*jobs, *twins]))


def _complete(trials: Trials, budget: Budget) -> Step[dict[int, Estimate]]:
    """Without noise, only tasks that the winner has not met are fresh. They go first."""
    state, tasks = trials.state, _shuffled(trials)
    ids = dict.fromkeys((state.lineage.best.id, 0))
    met = {id_: state.evidence.means(id_) for id_ in ids}
    tasks.sort(key=lambda task: task in met[state.lineage.best.id])
    lacking = [
        [trials.job(id_, Purpose.CONFIRM, 0, t) for id_ in ids if t not in met[id_]] for t in tasks
    ]
    lacking = [jobs for jobs in lacking if jobs][: budget.pairs_to_confirm]
    left = budget.left_to_confirm(sum(bool(trials.saved(job)) for jobs in lacking for job in jobs))
    totals = accumulate(map(len, lacking))
    jobs = [
        job for jobs, total in zip(lacking, totals, strict=True) if total <= left for job in jobs
    ]
    for job, trial in zip(jobs, (yield from trials.run(jobs)), strict=True):
        if isinstance(trial.outcome, Result):
            met[job.attempt][job.task] = trial.outcome.score.value
    means = {id_: fmean(each.values()) for id_, each in met.items() if len(each) == len(tasks)}
    return {id_: Estimate(Score(mean), mean, mean, len(tasks)) for id_, mean in means.items()}


def _shuffled(trials: Trials) -> list[str]:
    tasks = trials.scorer.tasks or ("",)
    order = derive_rng(trials.settings.search.seed, "confirm").permutation(len(tasks))
    return [tasks[place] for place in order]
