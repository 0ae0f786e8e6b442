"""What may differ when a run is resumed, what needs consent, and what needs a new run."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from archive.ledger import Ledger
from archive.notes import Provenance, ScorerRecord
from archive.strategy import Strategy
from dgm.engine.allocations.base import Allocation
from dgm.engine.jobs import ScorerFacts
from dgm.engine.rules import OwnParts
from dgm.errors import InputError
from dgm.problems.version import changed_names
from dgm.runs.fingerprint import fingerprint
from dgm.settings.schema import Settings
from dgm.settings.stored import differences

FIXED = (
    "score.direction",
    "score.name",
    "score.objectives",
    "score.repeats",
    "score.stages",
    "search.strategy",
    "search.allocation",
    "search.capacity",
    "search.seed",
    "search.window",
)
"""Settings that give a ledger its meaning, and so cannot change within a run."""
FREE = (
    "stop.",
    "score.min_gain",
    "score.noisy",
    "score.timed",
    "search.workers",
    "search.scorers",
    "mutator.api_key_env",
    "mutator.retries",
    "mutator.request_",
)
"""Settings that change no result, by the start of their names."""
_OF_ALLOCATION = "next_step", "first_tasks", "examine", "most_trials"

log = logging.getLogger("dgm")


def changed_settings(ledger: Ledger, settings: Settings) -> list[str]:
    """Refuse a change to a fixed setting, and describe those that could bend the results."""
    before, now = Settings.of(ledger).flat(), settings.flat()
    changes = differences(before, now, ledger.used_gateway())
    if now["score.noisy"] is None:  # A run may always go on to find that out.
        changes.pop("score.noisy", None)
    if _embedder(before) != _embedder(now):
        raise InputError("search.embeddings names another model, and that needs a new run")
    is_declared = before["score.noisy"] is not None
    if fixed := [
        changes[name] for name in (*FIXED, *["score.noisy"] * is_declared) if name in changes
    ]:
        raise InputError(f"{'; '.join(fixed)}. That needs a new run, or the old value back.")
    for change in (change for name, change in changes.items() if name.startswith(FREE)):
        log.info("Changed: %s.", change)
    return [change for name, change in changes.items() if not name.startswith(FREE)]


def _embedder(flat: Mapping[str, Any]) -> str | None:
    return (flat["search.embeddings"] or {}).get("model")


def check_budget(ledger: Ledger, settings: Settings) -> None:
    done = len(ledger.elapsed().keys() - {0, *ledger.given(), *ledger.tuned()})
    budget = settings.stop.attempts
    if budget is not None and budget < done:
        raise InputError(f"the run has made {done} attempts, so its budget cannot be {budget}")


def check_tasks(ledger: Ledger, scorer: ScorerFacts) -> None:
    if ledger.elapsed() and bool(ledger.read(ScorerRecord).tasks) != bool(scorer.tasks):
        raise InputError(
            "the scorer has gained or lost its tasks, and that needs a new run. "
            "To carry this one on, name a copy of the problem as it was with --problem."
        )
    differing = sorted(set(ledger.read(ScorerRecord).tasks or scorer.tasks) ^ set(scorer.tasks))
    if differing and ledger.elapsed() and ledger.read(ScorerRecord).scorer == scorer.version:
        raise InputError(
            f"other tasks can run now than when the run began ({', '.join(differing[:5])}); "
            "restore their tools or images, or choose the tasks with suite.only"
        )


def changed_scorer(ledger: Ledger, files: Mapping[str, str]) -> list[str]:
    changed = changed_names(ledger.read(ScorerRecord).scorer_files or files, files)
    return [f"the scorer has changed ({', '.join(changed[:5])})"] if changed else []


def changed_strategy(ledger: Ledger, own: OwnParts) -> list[str]:
    """Describe a change of the user's own parts. Each may be as at any earlier start or stop."""
    known = ledger.read(Provenance).strategy_fingerprints
    is_same = not known or set(fingerprints(own)) <= set(known)
    return [] if is_same else ["the strategy has other code or values than the run began with"]


def fingerprints(own: OwnParts) -> list[str]:
    """Return a hash of the code and the values of each part that the user wrote."""
    return [_fingerprint(part) for part in own if part is not None]


def _fingerprint(own: object) -> str:
    halves = (own.sampler, own.retention) if isinstance(own, Strategy) else (own,)
    # A fingerprint alone leaves out slots and inherited methods.
    return fingerprint([(h, object.__getstate__(h), *_methods(h)) for h in halves])


def _methods(half: object) -> list[object]:
    names = _OF_ALLOCATION if isinstance(half, Allocation) else ("choose", "evict")
    return [getattr(getattr(half, name, None), "__code__", None) for name in names]


def consent(changes: list[str], given: bool, how: str) -> None:
    if changes and not given:
        raise InputError(
            f"{'; '.join(changes)}. Later results would not be comparable with earlier ones. "
            f"Undo that, start a new run, or pass {how}."
        )
