"""One stretch of a run, from a start or a resume to a stop, and the notes that frame it."""

from __future__ import annotations

import platform
import sqlite3
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from functools import cache
from importlib import metadata
from threading import Event
from typing import Any

from archive.ledger import Ledger
from archive.records import Mutation
from archive.search import StrategyError
from archive.tree import Tree
from dgm.engine.loop import Engine, Parts, Watcher
from dgm.engine.workers import Workers
from dgm.errors import InputError, RunError
from dgm.settings import Settings
from viability.faults import MachineFault

FIXED = (
    "score.direction",
    "score.name",
    "score.noisy",
    "score.repeats",
    "score.stages",
    "search.strategy",
    "search.capacity",
    "search.seed",
    "search.window",
)
"""Settings that give a ledger its meaning, and so cannot change within a run."""
FREE = (
    "stop.",
    "search.workers",
    "search.scorers",
    "mutator.api_key_env",
    "mutator.retries",
    "mutator.request_",
)
"""Settings that change no result, by the start of their names."""


def begin(ledger: Ledger, settings: Settings, seed: Tree, notes: Mapping[str, Any]) -> None:
    """Fill a new ledger. The seed then goes through the gate like any child."""
    ledger.add_notes({**notes, "settings": settings.to_json(), "state": "interrupted"})
    ledger.add_mutation(Mutation(0, (), 0, seed.hash, title="seed"), seed)


def stored_settings(ledger: Ledger) -> Settings:
    return Settings.parse(ledger.note("settings"), "the run's stored settings")


def check_settings(ledger: Ledger, settings: Settings) -> dict[str, str]:
    """Describe by dotted name each setting that differs from the run's, and refuse a fixed one."""
    before = stored_settings(ledger).flat()
    changes = {
        name: f"{name} was {before[name]!r} and is now {value!r}"
        for name, value in settings.flat().items()
        if value != before[name]
    }
    if fixed := [change for name, change in changes.items() if name in FIXED]:
        raise InputError(f"{'; '.join(fixed)}. That needs a new run, or the old value back.")
    return changes


def sit(
    ledger: Ledger,
    settings: Settings,
    parts: Parts,
    executor: Executor,
    cancel: Event,
    watch: Watcher,
) -> None:
    """Run the engine, and note how it ended."""
    check_settings(ledger, settings)
    with executor:
        save_calls = parts.meter.keep_in(ledger) if parts.meter else lambda: None
        engine = Engine(ledger, settings, parts, Workers(executor, cancel, save_calls))
        ending: dict[str, Any] = {"state": "interrupted"}
        try:
            opening = {"settings": settings.to_json(), "versions": _versions()}
            ledger.add_notes({**opening, "state": "running", "stopped_by": None, "error": None})
            ending = {"stopped_by": engine.run(watch), "state": "finished"}
        except (MachineFault, OSError, sqlite3.OperationalError, StrategyError) as error:
            ending = {"state": "failed", "error": str(error)}
            raise RunError(str(error)) from error
        except Exception as error:
            ending = {"state": "failed", "error": str(error)}
            raise
        finally:
            # On a full disk this cannot be noted, and the run then reads as interrupted.
            with suppress(sqlite3.OperationalError):
                ledger.add_notes({**ending, "elapsed": engine.stops.elapsed})


@cache
def _versions() -> dict[str, str]:
    """The versions on which a replay of the run's decisions depends."""
    packages = {name: metadata.version(name) for name in ("dgm", "numpy", "rapidfuzz")}
    return {**packages, "python": platform.python_version(), "platform": platform.platform()}
