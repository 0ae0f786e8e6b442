"""Works out how a run stands, as `dgm status --json` prints it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from archive.lineage import front
from archive.notes import Ending, Inheritance, Provenance, ScorerRecord
from archive.records import Purpose, Status
from archive.spending import Spending
from dgm.engine.steering import Entry, Offer, unused_offers
from dgm.engine.trials import comparable_scores
from dgm.folders import has_writer
from dgm.results.gain import PENDING, FinalResult, summarised
from dgm.results.history import History, score_columns
from dgm.results.inbox import all_entries, described


def status_of(history: History) -> dict[str, Any]:
    # Looked at first: a writer notes how it ended before it lets go.
    alive = history.folder is not None and has_writer(history.folder)
    with history.ledger.snapshot():
        read, settings = history.ledger.read, history.refresh().settings
        ending, provenance = read(Ending), read(Provenance)
        lineage, state = history.lineage, ending.state
        attempts, spending = lineage.attempts.values(), Spending(history.ledger)
        final = FinalResult(history) if lineage.records else None
        counts = history.ledger.trial_counts()
        reused = sum(read(Inheritance).reused.values())
        return {
            "name": settings.name,
            "state": "running" if alive else "interrupted" if state == "running" else state,
            "stopped_by": ending.stopped_by,
            "error": ending.error,
            "attempts": lineage.attempts_made,
            "tuned": lineage.tunings_made,
            "trials": counts[Purpose.SEARCH] - reused,
            "reused_trials": reused,
            "failed_trials": history.ledger.failed_trials(),
            "duplicates": sum(attempt.status is Status.DUPLICATE for attempt in attempts),
            "failures": dict(Counter(a.failure.stage for a in attempts if a.failure)),
            "archive": len(history.archive),
            "seconds": history.ledger.running_time(),
            "tokens": spending.tokens,
            "cost": spending.known_cost,
            "sandbox": read(ScorerRecord).sandbox,
            "confined": settings.mutator.confine and not settings.mutator.outside,
            "best": final and _standing(history, final, lineage.best.id),
            "seed": final and _standing(history, final, 0),
            "improved": final and final.improved,
            "gain": final.gain if final else dict(PENDING),
            "accepted_changes": [each.model_dump() for each in provenance.accepted_changes],
            **_steering(history),
            "front": front(lineage) if settings.score.objectives else None,
            "settings": settings.to_json(),
            "strategy": settings.search.strategy,
            "versions": provenance.versions,
        }


def _standing(history: History, final: FinalResult, id: int) -> dict[str, Any]:
    score = history.lineage.scored[id].score
    _, low, high, trials = score_columns(history.estimate(id))
    standing = {
        "id": id,
        "score": score.value,
        "holdout": final.holdout(id),
        "score_stage": score.stage,
        "interval": None if low is None else [low, high],
        "trials": trials,
        "holdout_summary": final.afresh(id) if final.is_held_out else None,
    }
    if not history.settings.score.noisy:
        return standing
    own = [trial for trial in history.trials(id) if not (trial.rival or trial.task)]
    repeats = summarised([each.value for each in comparable_scores(own[1:])])
    return {**standing, "repeats": repeats, "confirmed": final.afresh(id)}


def _steering(history: History) -> dict[str, Any]:
    """Return what came through the inbox, and what the run began with."""
    ledger = history.ledger
    recorded, waiting = all_entries(history.folder, ledger)
    steering = [
        {**_entry_json(entry), "after_attempt": entry.after} for entry in recorded if entry.number
    ]
    steering += [{**_entry_json(entry), "after_attempt": None} for entry in waiting]
    return {
        "steering": steering,
        "given": sum(bool(attempt.origin) for attempt in history.lineage.attempts.values()),
        "unscored": len(unused_offers(ledger)) + sum(isinstance(e, Offer) for e in waiting),
        "started_from": [*ledger.read(Inheritance).started_from],
    }


def _entry_json(entry: Entry) -> dict[str, Any]:
    return {**entry.model_dump(mode="json", exclude={"after"}), "summary": described(entry)}
