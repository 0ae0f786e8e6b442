"""From trials to each variant's point: its value on every objective."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from archive.novelty import Floats
from archive.records import (
    Attempt,
    Failure,
    Member,
    Observation,
    Point,
    Purpose,
    Result,
    Trial,
    Update,
)
from dgm.engine.imputation import means_over_tasks
from dgm.engine.jobs import TrialJob, Verdict
from dgm.engine.trials import Trials
from dgm.settings.schema import ScoreSettings


def with_objectives(
    job: TrialJob, verdict: Verdict, score: ScoreSettings, seconds: float
) -> Verdict:
    """A full result must have them all. `seconds` and `cost` stand in for metrics of that name."""
    outcome, is_counted = verdict.outcome, job.purpose in (Purpose.SEARCH, Purpose.CONFIRM)
    if not (score.objectives and is_counted and isinstance(outcome, Result)):
        return verdict
    if outcome.score.stage < score.last_stage:
        return verdict
    return replace(verdict, outcome=_checked(outcome, score, seconds, verdict.cost))


def _checked(
    outcome: Result, score: ScoreSettings, seconds: float, cost: float | None
) -> Result | Failure:
    measured = {"seconds": seconds or None, "cost": cost}
    known = {n: v for n, v in measured.items() if n in score.objectives and v is not None}
    metrics = {**known, **outcome.metrics}
    for name in score.objectives:
        if name not in metrics:
            given = ", ".join(outcome.metrics)[:200]
            priced = ", and no model with a price was called" if name == "cost" else ""
            return Failure("score", f"the scorer gave no objective {name!r}, only {given}{priced}")
        if not isinstance(value := metrics[name], int | float):
            shown = "NaN, infinity or nothing" if value is None else repr(value)[:80]
            return Failure("score", f"the objective {name!r} must be a finite number, not {shown}")
    return replace(outcome, metrics=metrics)


def point_of(trial: Trial, score: ScoreSettings) -> Point:
    """Nothing for a trial that failed or stopped at an early stage."""
    if isinstance(outcome := trial.outcome, Failure) or outcome.score.stage < score.last_stage:
        return ()
    return tuple(way.signed(float(outcome.metrics[name])) for name, way in score.objectives.items())


def with_points(
    trials: Trials, update: Update, ids: Iterable[int], new: Attempt | None = None
) -> Update:
    """The update, with the points that it moves among these variants and a `new` one."""
    settings, lineage = trials.settings.score, trials.state.lineage
    if not settings.objectives:
        return update
    variants = [lineage.scored[id_] for id_ in ids]
    variants += [Member(new.id, new.tree, new.score)] if new and new.tree and new.score else []
    full = {each.id: each for each in variants if each.score.stage >= settings.last_stage}
    if trials.scorer.tasks:
        seen = [*trials.state.evidence.observations, *update.observations]
        points = _over_tasks(trials, seen, full)
    else:
        points = {id_: _over_repeats(trials, each.tree) for id_, each in full.items()}
    if trials.scorer.tasks and settings.name in settings.objectives:
        at, way = list(settings.objectives).index(settings.name), settings.objectives[settings.name]
        for id_, point in points.items():
            score = update.estimates.get(id_, full[id_]).score
            points[id_] = (*point[:at], way.signed(score.value), *point[at + 1 :])
    news = {id_: point for id_, point in points.items() if point != lineage.points.get(id_, ())}
    return replace(update, points=news)


def _over_repeats(trials: Trials, tree: str) -> Point:
    """Under noise the first is left out if there are more, since it may have been lucky."""
    own = [t for t in trials.ledger.trials(tree, scorer=trials.only) if not t.rival]
    points = list(filter(None, (point_of(trial, trials.settings.score) for trial in own)))
    counted = points[1:] if trials.settings.score.noisy and points[1:] else points[:1]
    return tuple(np.mean(counted, axis=0).tolist()) if counted else ()


def _over_tasks(
    trials: Trials, seen: Sequence[Observation], ids: Iterable[int]
) -> dict[int, Point]:
    if not any(each.point for each in seen):
        return {}
    attempts, row = trials.state.lineage.attempts, dict[int, int]()
    column = {task: place for place, task in enumerate(trials.scorer.tasks)}
    rows = np.array([row.setdefault(each.attempt, len(row)) for each in seen])
    columns = np.array([column[each.task] for each in seen])
    above = [attempts[id_].parent if id_ in attempts else _parent(trials, id_) for id_ in row]
    parents = np.array([row.get(-1 if id_ is None else id_, own) for own, id_ in enumerate(above)])
    ways = trials.settings.score.objectives.values()
    worst = _worst(
        np.array([each.point for each in seen if each.point]), [w.signed(1) for w in ways]
    )
    values = np.array([each.point or worst for each in seen]).T
    means = np.array([means_over_tasks(v, rows, columns, parents, len(column)) for v in values])
    return {id_: tuple(means[:, row[id_]].tolist()) for id_ in ids if id_ in row}


def _parent(trials: Trials, attempt: int) -> int | None:
    """Of a child that is about to be committed."""
    return next(iter(trials.ledger.mutation(attempt).parents), None)


def _worst(points: Floats, signs: Sequence[float]) -> Point:
    """What a failed trial counts as, so that a crash never looks quick or cheap."""
    is_binary = np.isin(points * signs, (0, 1)).all(axis=0) & points.any(axis=0)
    return tuple(np.where(is_binary, np.minimum(signs, 0), points.min(axis=0)).tolist())
