"""From what the user asked for to a fair study, with every mistake found before any run starts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from dgm import plugins
from dgm.comparison.arms import STRATEGY, Changes
from dgm.comparison.problems import Functions
from dgm.comparison.study import BUDGETS, EARLY_STOPS, Arm, Study, check_fair
from dgm.errors import InputError

SEEDS = 10


def with_shared(
    problem: Functions, arms: Mapping[str, Changes], shared: Changes
) -> dict[str, Changes]:
    """Each arm's changes on top of those for all. A budget replaces all the problem's own stops."""
    if any("search.seed" in changes for changes in (shared, *arms.values())):
        raise InputError("all arms run on the same seeds; give seeds, and not search.seed")
    budgeted = any(changes.keys() & BUDGETS for changes in (shared, *arms.values()))
    own = problem.settings({}).flat()
    stops = [*EARLY_STOPS, *BUDGETS] if budgeted else EARLY_STOPS
    cleared = {name: None for name in stops if own.get(name) is not None}
    return {name: cleared | shared | changes for name, changes in arms.items()}


def plan(
    problem: Functions,
    changes: Mapping[str, Changes],
    seeds: int | Iterable[int] | None,
    baseline: str | None,
    target: float | None,
) -> Study:
    arms = {name: _arm(problem, name, own) for name, own in changes.items()}
    check_fair(arms)
    if target is None:
        target = next(iter(arms.values())).settings["stop.target"]
    if target is None:
        target = problem.settings({}).stop.target
    if target is not None and not (isinstance(target, Real) and math.isfinite(target)):
        raise InputError(f"the target must be a finite score, not {target!r}")
    return Study(
        problem=problem.source,
        arms=arms,
        seeds=_seeds(SEEDS if seeds is None else seeds),
        baseline=_baseline(baseline, list(arms)),
        target=target,
    )


def _arm(problem: Functions, name: str, changes: Changes) -> Arm:
    try:
        settings = problem.settings(changes).flat()
        if strategy := changes.get(STRATEGY):
            plugins.strategy_from(settings[STRATEGY] if isinstance(strategy, str) else strategy)
    except InputError as error:
        raise InputError(f"arm {name}: {error}") from error
    del settings["search.seed"]
    return Arm(
        changes=changes if all(map(_is_plain, changes.values())) else None,
        settings=settings,
        fingerprints=problem.fingerprints(changes),
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _seeds(given: object) -> tuple[int, ...]:
    seeds: list[object] = []
    if isinstance(given, Integral):
        seeds = list(range(int(given)))
    elif isinstance(given, Iterable):
        seeds = list(given)
    numbers = [int(seed) for seed in seeds if isinstance(seed, Integral) and int(seed) >= 0]
    if not seeds or len(set(numbers)) < len(seeds):
        raise InputError(
            f"seeds must be a count, or a list of different whole numbers from 0 up, not {given!r}"
        )
    return tuple(sorted(numbers))


def _baseline(given: str | None, arms: list[str]) -> str:
    if given is None:
        return "greedy" if "greedy" in arms else arms[0]
    for name in (str(given), str(given).strip().lower()):
        if name in arms:
            return name
    raise InputError(f"the baseline {given!r} is not an arm; use one of {', '.join(arms)}")
