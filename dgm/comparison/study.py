"""What a comparison is of, and the checks that make it fair."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from archive.records import Direction
from dgm.errors import InputError

BUDGETS = {"stop.attempts": "attempts", "stop.time": "seconds", "stop.cost": "cost"}
"""The settings that are budgets, with the unit of each."""

EARLY_STOPS = ("stop.target", "stop.stale")
_YARDSTICK = ("score.direction", "score.name", "score.noisy", "score.stages")


class Arm(BaseModel):
    """One way to run the problem.

    Attributes:
        changes: what the study sets, or None if that includes Python objects.
        settings: every setting of its runs but the seed, by dotted name.
        fingerprints: a hash of each part of the problem that is not a setting.
    """

    model_config = ConfigDict(frozen=True)

    changes: dict[str, Any] | None
    settings: dict[str, Any]
    fingerprints: dict[str, str]

    def differences(self, earlier: Arm) -> Iterator[str]:
        for name, value in self.settings.items():
            if value != earlier.settings.get(name, value):
                yield f"{name} was {earlier.settings[name]!r} and is now {value!r}"
        for name, value in self.fingerprints.items():
            if value != earlier.fingerprints.get(name):
                yield f"{name} has changed"


class Study(BaseModel):
    """`problem` is where to find the problem again, and None for functions."""

    model_config = ConfigDict(frozen=True)

    format: int = 1
    problem: str | None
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
    def runs(self) -> list[tuple[str, int]]:
        """Arms take turns, so that a busy machine or an early end treats them alike."""
        return [(arm, seed) for seed in self.seeds for arm in self.arms]

    @property
    def _shared(self) -> dict[str, Any]:
        return self.arms[self.baseline].settings


def check_fair(arms: Mapping[str, Arm]) -> None:
    _check_equal(arms, [*BUDGETS, *EARLY_STOPS], "must have an equal budget")
    _check_equal(arms, _YARDSTICK, "must be scored alike")
    if not any(arm.settings.get(name) for arm in arms.values() for name in BUDGETS):
        raise InputError("a comparison needs a budget for each run; give attempts, time or cost")


def _check_equal(arms: Mapping[str, Arm], names: Sequence[str], rule: str) -> None:
    (first, model), *others = arms.items()
    for other, arm in others:
        for name in names:
            ours, theirs = model.settings.get(name), arm.settings.get(name)
            if ours != theirs:
                raise InputError(
                    f"arms {rule}, but {name} is {ours!r} for {first} and {theirs!r} for {other}. "
                    "Set it once, for all arms."
                )
