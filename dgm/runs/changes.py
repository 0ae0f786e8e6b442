"""What may differ when a run is resumed, what needs consent, and what needs a new run."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from archive.ledger import Ledger
from archive.strategy import Strategy
from dgm.engine.jobs import ScorerFacts
from dgm.errors import InputError
from dgm.problems.version import changed_names
from dgm.runs.fingerprint import fingerprint
from dgm.runs.replay import divergences
from dgm.settings.differences import differences
from dgm.settings.schema import Settings
from dgm.settings.strategies import DEFAULT, strategy_of

FIXED = (
    "score.direction",
    "score.name",
    "score.noisy",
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
    "score.timed",
    "search.workers",
    "search.scorers",
    "mutator.api_key_env",
    "mutator.retries",
    "mutator.request_",
)
"""Settings that change no result, by the start of their names."""

log = logging.getLogger("dgm")


def changed_settings(ledger: Ledger, settings: Settings) -> list[str]:
    """Refuse a change to a fixed setting, and describe those that could bend the results."""
    before, now, version = Settings.of(ledger).flat(), settings.flat(), strategy_of(ledger)
    if {before["search.strategy"], now["search.strategy"]} <= {version, version.partition("@")[0]}:
        del now["search.strategy"]
    changes = differences(before, now)
    if _embedder(before) != _embedder(now):
        raise InputError("search.embeddings names another model, and that needs a new run")
    if fixed := [change for name, change in changes.items() if name in FIXED]:
        raise InputError(f"{'; '.join(fixed)}. That needs a new run, or the old value back.")
    for change in (change for name, change in changes.items() if name.startswith(FREE)):
        log.info("Changed: %s.", change)
    return [change for name, change in changes.items() if not name.startswith(FREE)]


def _embedder(flat: Mapping[str, Any]) -> str | None:
    return (flat["search.embeddings"] or {}).get("model")


def check_budget(ledger: Ledger, settings: Settings) -> None:
    done, budget = len(ledger.elapsed().keys() - {0, *ledger.given()}), settings.stop.attempts
    if budget is not None and budget < done:
        raise InputError(f"the run has made {done} attempts, so its budget cannot be {budget}")


def check_tasks(ledger: Ledger, settings: Settings, scorer: ScorerFacts) -> None:
    if ledger.elapsed() and bool(ledger.note("tasks")) != bool(scorer.tasks):
        raise InputError(
            "the scorer has gained or lost its tasks, and that needs a new run. "
            "To carry this one on, name a copy of the problem as it was with --problem."
        )
    differing = sorted(set(ledger.note("tasks") or scorer.tasks) ^ set(scorer.tasks))
    if differing and ledger.elapsed() and ledger.note("scorer") == scorer.version:
        raise InputError(
            f"other tasks can run now than when the run began ({', '.join(differing[:5])}); "
            "restore their tools or images, or choose the tasks with suite.only"
        )
    allocation, strategy = settings.search.allocation, settings.search.strategy_name
    own = {"huxley": "clade", "minibatch": "pareto"}.get(allocation)
    if own and not scorer.tasks:
        raise InputError(f"the allocation {allocation} needs a scorer with tasks")
    if own and strategy not in (DEFAULT, own):
        raise InputError(
            f"the allocation {allocation} chooses its own parents; leave out {strategy}"
        )


def changed_scorer(ledger: Ledger, files: Mapping[str, str]) -> list[str]:
    changed = changed_names(ledger.note("scorer_files") or files, files)
    return [f"the scorer has changed ({', '.join(changed[:5])})"] if changed else []


def changed_strategy(ledger: Ledger, own: object | None, strategy: Strategy) -> list[str]:
    """The user's own must be as it was at some start or stop, since it may keep a cache."""
    if own is None:
        return []
    if known := ledger.note("strategy_fingerprints"):
        is_same = strategy_fingerprint(own) in known
    else:
        is_same = not any(divergences(ledger, strategy))
    return [] if is_same else ["the strategy has other code or values than the run began with"]


def strategy_fingerprint(own: object) -> str:
    halves = (own.sampler, own.retention) if isinstance(own, Strategy) else (own,)
    # A fingerprint alone leaves out slots and inherited methods.
    return fingerprint([(h, object.__getstate__(h), *_methods(h)) for h in halves])


def _methods(half: object) -> list[object]:
    return [getattr(getattr(half, name, None), "__code__", None) for name in ("choose", "evict")]


def consent(changes: list[str], given: bool, how: str) -> None:
    if changes and not given:
        raise InputError(
            f"{'; '.join(changes)}. Later results would not be comparable with earlier ones. "
            f"Undo that, start a new run, or pass {how}."
        )
