"""What a comparison is of, as its folder keeps it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

from archive.records import Direction
from dgm.settings.differences import differences
from dgm.settings.strategies import first_version

BUDGETS = {
    "stop.trials": "trials",
    "stop.attempts": "attempts",
    "stop.time": "seconds",
    "stop.cost": "cost",
    "stop.tokens": "tokens",
}
"""The settings that are budgets, with the unit of each."""

RunKey = tuple[str, int]
"""An arm and a seed."""


class Arm(BaseModel):
    """One way to run the problem.

    Attributes:
        settings: every setting of its runs but the seed, by dotted name.
        fingerprints: a hash of each part of the problem that is not a setting.
        strategy: the version with which it began, if that was recorded.
    """

    model_config = ConfigDict(frozen=True)

    settings: dict[str, Any]
    fingerprints: dict[str, str]
    strategy: str | None = None

    @property
    def version(self) -> str:
        return self.strategy or first_version(self.settings["search.strategy"])

    def differences(self, earlier: Arm) -> Iterator[str]:
        yield from differences(earlier.settings, self.settings).values()
        for name, value in self.fingerprints.items():
            if value != earlier.fingerprints.get(name):
                yield f"{name} has changed"


class Versioned(BaseModel):
    """The one field that every format of a comparison has."""

    format: int = 1


class Study(Versioned):
    """`request` is what it takes to run more of it, or None if that includes Python objects."""

    model_config = ConfigDict(frozen=True)

    request: dict[str, Any] | None
    arms: dict[str, Arm]
    seeds: tuple[int, ...]
    baseline: str
    target: float | None

    @property
    def name(self) -> str:
        return str(self._shared["name"])

    @property
    def metric(self) -> str:
        return str(self._shared["score.name"])

    @property
    def direction(self) -> Direction:
        return Direction(self._shared["score.direction"])

    @property
    def noisy(self) -> bool:
        return bool(self._shared["score.noisy"])

    @property
    def last_stage(self) -> int:
        return len(self._shared["score.stages"]) + 1

    @property
    def budget(self) -> dict[str, float]:
        """The limits of each run, by unit."""
        limits = {unit: self._shared.get(name) for name, unit in BUDGETS.items()}
        return {unit: limit for unit, limit in limits.items() if limit is not None}

    @property
    def unit(self) -> str:
        """What curves are drawn against."""
        return next(iter(self.budget))

    @property
    def runs(self) -> list[RunKey]:
        """Arms take turns, so that a busy machine or an early end treats them alike."""
        return [(arm, seed) for seed in self.seeds for arm in self.arms]

    @property
    def _shared(self) -> dict[str, Any]:
        return self.arms[self.baseline].settings
