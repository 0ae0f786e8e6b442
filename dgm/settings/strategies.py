"""Strategies by name and version. A bare name means the newest, and a run keeps its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from archive.ledger import Ledger
from archive.strategies import STRATEGIES
from archive.strategies.spread_front import SpreadFront
from archive.strategy import Retention, Sampler, Strategy
from dgm.errors import InputError
from dgm.settings import plugins

DEFAULT = "archive"

_pinned: ContextVar[str] = ContextVar("pinned", default="")


@contextmanager
def newest_is(version: str) -> Iterator[None]:
    """Runs that begin within this block take that version, as further runs of an arm must."""
    token = _pinned.set(version)
    try:
        yield
    finally:
        _pinned.reset(token)


def versioned(name: str) -> str:
    """Such as `archive@1`. For the user's own, it is the default that supplies a missing half."""
    short, _, version = DEFAULT.partition("@") if is_own(name) else name.partition("@")
    if short not in STRATEGIES:
        raise InputError(f"unknown strategy {name!r}; use {', '.join(STRATEGIES)}, module:object")
    known = [f"{short}@{number}" for number in range(1, len(STRATEGIES[short]) + 1)]
    if "@" in name and not is_own(name) and f"{short}@{version}" not in known:
        raise InputError(f"this dgm has no strategy {name}; use {', '.join(known)}, or upgrade dgm")
    newest = _pinned.get() if _pinned.get() in known else known[-1]
    return f"{short}@{version}" if version else newest


def first_version(name: str) -> str:
    """What a name meant in a run or a comparison that recorded no version."""
    return f"{DEFAULT if is_own(name) else name}@1"


def strategy_of(ledger: Ledger) -> str:
    """The version with which a run began."""
    return ledger.note("strategy") or first_version(ledger.note("settings")["search"]["strategy"])


def is_own(name: str) -> bool:
    return ":" in name


def own_part(part: object) -> object | None:
    """What the user wrote of a strategy that is given by name or as an object."""
    if isinstance(part, str):
        return plugins.load(part, "strategy", {}) if is_own(part) else None
    return part


def make_strategy(own: object | None, version: str, has_objectives: bool = False) -> Strategy:
    """The strategy of that version, less what a sampler, retention rule or Strategy replaces."""
    if isinstance(own, Strategy):
        return own
    if isinstance(own, type) or not isinstance(own, Sampler | Retention | None):
        raise InputError(f"{own!r} is not a strategy: give an object with `choose` or `evict`")
    short, _, number = versioned(version).partition("@")
    named = STRATEGIES[short][int(number) - 1]()
    if has_objectives and short == DEFAULT:
        named = Strategy(SpreadFront(), SpreadFront())
    return Strategy(
        own if isinstance(own, Sampler) else named.sampler,
        own if isinstance(own, Retention) else named.retention,
    )


def strategy_from(part: object) -> Strategy:
    return make_strategy(own_part(part), plugins.name_of(part))
