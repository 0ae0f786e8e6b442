"""How a run stands, as `dgm status --json` prints it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from archive.front import front
from archive.records import Purpose, Status
from dgm.engine.trials import comparable_scores
from dgm.folders import has_writer
from dgm.results.gain import FreshTrials, summarised
from dgm.results.history import History, score_columns
from dgm.results.spending import Usage
from dgm.results.steering import steering_status
from dgm.settings.strategies import strategy_of


def status_of(history: History) -> dict[str, Any]:
    # Looked at first: a writer notes how it ended before it lets go.
    alive = history.folder is not None and has_writer(history.folder)
    with history.ledger.snapshot():
        note, settings = history.ledger.note, history.refresh().settings
        lineage, state = history.lineage, note("state")
        attempts, spending = lineage.attempts.values(), history.ledger.spending()
        fresh = FreshTrials(history) if lineage.records else None
        counts = history.ledger.trial_counts()
        reused = sum((note("reused") or {}).values())
        return {
            "name": settings.name,
            "state": "running" if alive else "interrupted" if state == "running" else state,
            "stopped_by": note("stopped_by"),
            "error": note("error"),
            "attempts": lineage.children_made,
            "trials": counts[Purpose.SEARCH] + counts[Purpose.CONFIRM] - reused,
            "reused_trials": reused,
            "failed_trials": history.ledger.failed_trials(),
            "duplicates": sum(attempt.status is Status.DUPLICATE for attempt in attempts),
            "failures": dict(Counter(a.failure.stage for a in attempts if a.failure)),
            "archive": len(history.archive),
            "seconds": history.ledger.running_time(),
            "tokens": spending.tokens,
            "cost": _cost(history, spending.cost),
            "sandbox": note("sandbox"),
            "best": fresh and _standing(history, fresh, lineage.best.id),
            "seed": fresh and _standing(history, fresh, 0),
            "improved": fresh and fresh.improved(),
            "gain": fresh and fresh.gain(),
            "accepted_changes": note("accepted_changes") or [],
            **steering_status(history),
            "front": front(lineage) if settings.score.objectives else None,
            "settings": settings.to_json(),
            "strategy": strategy_of(history.ledger),
            "versions": note("versions"),
        }


def _cost(history: History, of_calls: float | None) -> float | None:
    """Trials may report the cost of calls that the ledger has too, which must count only once."""
    reported = history.ledger.trial_costs()[0]
    if reported and history.ledger.callers():
        return Usage(history).cost
    return reported or of_calls


def _standing(history: History, fresh: FreshTrials, id: int) -> dict[str, Any]:
    score = history.lineage.scored[id].score
    _, low, high, trials = score_columns(history.estimate(id))
    standing = {
        "id": id,
        "score": score.value,
        "holdout": fresh.holdout(id),
        "score_stage": score.stage,
        "interval": None if low is None else [low, high],
        "trials": trials,
        "holdout_summary": fresh.of(id, Purpose.HOLDOUT),
    }
    if not history.settings.score.noisy:
        return standing
    own = [trial for trial in history.trials(id) if not (trial.rival or trial.task)]
    repeats = summarised([each.value for each in comparable_scores(own[1:])])
    return {**standing, "repeats": repeats, "confirmed": fresh.of(id)}
