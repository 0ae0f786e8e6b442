"""How a run stands, as `dgm status --json` prints it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from archive.records import Purpose, Score, Status
from dgm.engine.scores import comparable_scores, pooled
from dgm.folders import has_writer
from dgm.results import noise
from dgm.results.history import History
from dgm.settings.strategies import strategy_of


def status_of(history: History) -> dict[str, Any]:
    # Looked at first: a writer notes how it ended before it lets go.
    alive = history.folder is not None and has_writer(history.folder)
    with history.ledger.snapshot():
        note, settings = history.ledger.note, history.refresh().settings
        lineage, state = history.lineage, note("state")
        attempts, spending = lineage.attempts.values(), history.ledger.spending()
        return {
            "name": settings.name,
            "state": "running" if alive else "interrupted" if state == "running" else state,
            "stopped_by": note("stopped_by"),
            "error": note("error"),
            "attempts": max(0, len(attempts) - 1),
            "duplicates": sum(attempt.status is Status.DUPLICATE for attempt in attempts),
            "failures": dict(Counter(a.failure.stage for a in attempts if a.failure)),
            "archive": len(history.archive),
            "seconds": history.ledger.running_time(),
            "tokens": spending.tokens,
            "cost": spending.cost,
            "sandbox": note("sandbox"),
            "best": _standing(history, lineage.best.id) if lineage.records else None,
            "seed": _standing(history, 0) if lineage.records else None,
            "improved": _improved(history) if lineage.records else None,
            "accepted_changes": note("accepted_changes") or [],
            "settings": settings.to_json(),
            "strategy": strategy_of(history.ledger),
            "versions": note("versions"),
        }


def holdout_of(history: History, tree: str) -> float | None:
    evaluations = history.ledger.evaluations(tree, Purpose.HOLDOUT)
    outcome = pooled(evaluations) if evaluations else None
    return outcome.value if isinstance(outcome, Score) else None


def _confirmations(history: History, id: int) -> list[Score]:
    tree = history.lineage.scored[id].tree
    return comparable_scores(history.ledger.evaluations(tree, Purpose.CONFIRM))


def _standing(history: History, id: int) -> dict[str, Any]:
    member = history.lineage.scored[id]
    standing = {"id": id, "score": member.score.value, "holdout": holdout_of(history, member.tree)}
    standing["score_stage"] = member.score.stage
    if not history.settings.score.noisy:
        return standing
    repeats = comparable_scores(history.ledger.evaluations(member.tree)[1:])
    confirmed = noise.estimate(_confirmations(history, id))
    return {**standing, "repeats": noise.estimate(repeats), "confirmed": confirmed}


def _improved(history: History) -> bool | None:
    """Whether the best beats the seed. Under noise only the final re-scoring can tell."""
    lineage = history.lineage
    if not history.settings.score.noisy:
        return lineage.best.id != 0
    winner = _confirmations(history, lineage.best.id)
    return noise.improved(winner, _confirmations(history, 0), lineage.direction) if winner else None
