"""How a run was steered, for its readers."""

from __future__ import annotations

from typing import Any

from dgm.engine.steering import Adjustment, Entry, Hint, Offer, Refusal, Withdrawal, unused_offers
from dgm.results.history import History
from dgm.results.inbox import all_entries
from dgm.text import one_line


def described(entry: Entry) -> str:
    match entry:
        case Hint():
            return f"hint {entry.number}: {one_line(entry.text, 300)}"
        case Withdrawal():
            return f"hint {entry.hint} withdrawn"
        case Adjustment():
            changes = (
                f"{name} {'off' if v is None else f'set to {v}'}"
                for name, v in entry.settings.items()
            )
            return one_line(", ".join(changes), 300)
        case Offer():
            return f"a variant {entry.title}"
        case Refusal():
            return f"not obeyed, since {one_line(entry.cause, 300)}"


def steering_status(history: History) -> dict[str, Any]:
    """What came through the inbox, and what the run began with."""
    ledger = history.ledger
    recorded, waiting = all_entries(history.folder, ledger)
    steering = [
        {**_facts(entry), "after_attempt": entry.after} for entry in recorded if entry.number
    ]
    steering += [{**_facts(entry), "after_attempt": None} for entry in waiting]
    return {
        "steering": steering,
        "given": sum(bool(attempt.origin) for attempt in history.lineage.attempts.values()),
        "unscored": len(unused_offers(ledger)) + sum(isinstance(e, Offer) for e in waiting),
        "started_from": ledger.note("started_from") or [],
    }


def _facts(entry: Entry) -> dict[str, Any]:
    return {**entry.model_dump(mode="json", exclude={"after"}), "summary": described(entry)}
