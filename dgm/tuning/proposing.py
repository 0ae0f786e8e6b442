"""Chooses which numbers to change next, and has Optuna choose their values.

A program has dozens of numbers and the budget is small, so each attempt starts from the best values
and changes about one number that matters. Numbers that seem to do nothing are tried in groups.
Those with a range are also drawn all at once, since some gains need several of them to move.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import optuna

from archive.novelty import Floats
from dgm.tuning.experiments import Experiment, Experiments
from dgm.tuning.numbers import Number, Values

TRIES = 20
"""Values that have been tried are drawn again up to this many times."""
SEVERAL, MOST_RISK = 0.05, 0.4
"""With the first chance one more number changes, unless the risk of a break is over the second."""
RECENT, FADING = 5, 0.45
"""The usual gain is the mean of this many of the latest. Hope in a number fades by this factor."""
FIRST_REACH, GROW, SHRINK, LEAP = 0.4, 2.2, 0.7, 0.1
"""A number's steps begin at up to the first size on its axis, grow when it gains or does nothing,
and shrink when it loses. The last is the share of steps that are large whatever has happened."""
SHOWN, SHOWN_JOINTLY = 12, 100
"""Optuna is shown this many of one number's latest values, or of the latest attempts."""
AT_RANDOM = 4
"""So many of the first draws of all numbers with a range are uniform."""

optuna.logging.set_verbosity(optuna.logging.WARNING)


def propose(experiments: Experiments, rng: np.random.Generator) -> Values:
    """Return the values for the next child. They have been tried only if few others are left."""
    known = {experiments.current, *(each.after for each in experiments.done)}
    if (drawn := _jointly(experiments, rng)) and drawn not in known:
        return drawn
    weights = _weights(experiments)
    for _ in range(TRIES):
        values = list(experiments.current)
        for place in _chosen(experiments, weights, rng):
            values[place] = _new_value(experiments, place, rng)
            weights[place] /= 4
        if tuple(values) not in known:
            break
    return tuple(values)


def _jointly(experiments: Experiments, rng: np.random.Generator) -> Values | None:
    """Have Optuna draw all numbers that have a range, as often as that has been the way to gain."""
    numbers, values = experiments.numbers.each, list(experiments.current)
    axes = {
        place: _Axis.of(numbers[place])
        for place in np.flatnonzero(experiments.worth_changing).tolist()
        if numbers[place].low < numbers[place].high < math.inf
    }
    is_joint = experiments.changed[:, [*axes]].sum(axis=1) > max(1, len(axes) / 2)
    won = np.nan_to_num(experiments.gains).clip(0)
    won /= won[won > 0].mean() if won.any() else 1
    joint, single = ((1 + won[kind].sum()) / (4 + kind.sum()) for kind in (is_joint, ~is_joint))
    if len(axes) < 2 or rng.random() * (joint + single) > joint:
        return None
    levels = {experiments.done[0].before if experiments.done else experiments.current: 0.0}
    for before, after, gain in experiments.done:
        levels[after] = -math.inf if gain is None else levels.get(before, 0.0) + gain
    box = [(a.place_of(numbers[p].low), a.place_of(numbers[p].high)) for p, a in axes.items()]
    tried = [([a.place_of(at[p]) for p, a in axes.items()], level) for at, level in levels.items()]
    found = _suggested(tried[-SHOWN_JOINTLY:] if is_joint.sum() >= AT_RANDOM else [], box, rng)
    for (place, axis), at in zip(axes.items(), found, strict=True):
        values[place] = _rounded(numbers[place], axis.value_at(at), values[place])
    return tuple(values)


def _weights(experiments: Experiments) -> Floats:
    """Weigh each number by the gain to hope for, and by its chances to act and not to break.

    After a gain the hope is for as much again. After a first loss it is for a part of that in the
    other direction, and further losses wear it down. An untried number is judged by its looks.
    """
    gains = np.nan_to_num(experiments.gains)
    won, moved = gains[gains > 0][-RECENT:], np.abs(gains[gains != 0])
    usual = won.mean() if len(won) else np.median(moved) if len(moved) else 1.0
    at_first = usual * np.array([number.promise for number in experiments.numbers.each])
    hope, is_new = at_first.copy(), np.ones(len(at_first), bool)
    for own, gain in zip(experiments.changed, gains, strict=True):
        share = 1 / max(1, own.sum())
        if gain > 0:
            hope[own] = np.maximum(gain * share, hope[own] * FADING)
        elif gain < 0:
            turned = np.minimum(-gain * share * FADING, 2 * at_first[own])
            hope[own] = np.where(is_new[own], turned, hope[own] * FADING**share)
        is_new[own] &= not gain
    chance = experiments.acting.chance * (1 - experiments.breaking.chance) ** 3
    weights: Floats = ((hope / hope.max() + 1e-9) * chance) ** 2
    return weights * experiments.worth_changing


def _chosen(experiments: Experiments, weights: Floats, rng: np.random.Generator) -> list[int]:
    """Draw numbers by weight until one of them is likely to act, or now and then two."""
    waits = rng.exponential(size=len(weights)) / (weights + 1e-300)
    order: list[int] = np.argsort(waits).tolist()
    wanted, chosen = rng.geometric(1 - SEVERAL) - 0.2, order[:1]
    for place in order[1:]:
        is_enough = experiments.acting.chance[chosen].sum() >= wanted
        risk = 1 - np.prod(1 - experiments.breaking.chance[[*chosen, place]])
        if is_enough or risk > MOST_RISK or weights[place] < weights.max() / 50:
            break
        chosen.append(place)
    return chosen


@dataclass(frozen=True)
class _Axis:
    """Maps a number to a line on which equal steps are about equally bold.

    The line is asinh(value / unit). Far from 0 that is a logarithm, and unlike one it crosses 0.
    """

    unit: float
    reach: float

    @classmethod
    def of(cls, number: Number) -> _Axis:
        low, high, size = number.low, number.high, abs(number.value)
        if math.isfinite(high):
            unit = low if 0 < 20 * low <= high else 10 * (high - low)
            return cls(unit, (math.asinh(high / unit) - math.asinh(low / unit)) / 2)
        if number.is_whole:
            return cls(min(max(size, 2), 4), FIRST_REACH * (3 if size > 30 else 1.5))
        if size and not 0.02 <= size <= 100:
            return cls(size / 100, 3 * FIRST_REACH)
        return cls(size or 1.0, FIRST_REACH)

    def place_of(self, value: float) -> float:
        return math.asinh(value / self.unit)

    def value_at(self, place: float) -> float:
        return math.sinh(max(-200, min(200, place))) * self.unit


def _new_value(experiments: Experiments, place: int, rng: np.random.Generator) -> float:
    number, now = experiments.numbers.each[place], experiments.current[place]
    own = [experiments.done[row] for row in np.flatnonzero(experiments.changed[:, place])]
    axis = _Axis.of(number)
    lowest, highest = axis.place_of(number.low), axis.place_of(number.high)
    here, reach = min(max(axis.place_of(now), lowest), highest), _reach(axis, own, rng)
    low, high = max(lowest, here - reach), min(highest, here + reach)
    if own and (len(own) == 1 or (own[-1].gain or 0) > 0):  # Go on after a gain, or else turn.
        is_up = (own[-1].after[place] > own[-1].before[place]) == ((own[-1].gain or 0) > 0)
        if is_up and here < high:
            low = here + (high - here) / 10
        elif not is_up and low < here:
            high = here - (here - low) / 10
    levels = [([axis.place_of(value)], level) for value, level in _levels(own, place, now).items()]
    (found,) = _suggested(levels[:SHOWN], [(low, high)], rng) if low < high else (low,)
    value = axis.value_at(found)
    if number.is_whole and round(value) == now:
        value = now + math.copysign(1, found - here)
    return _rounded(number, value, now)


def _rounded(number: Number, value: float, now: float) -> float:
    if number.is_whole:
        return float(np.clip(round(value), np.ceil(number.low), np.floor(number.high)))
    digits = 1 - math.floor(math.log10(abs(value - now) or 1))  # The step keeps two digits.
    return min(number.high, max(number.low, round(value, digits)))


def _reach(axis: _Axis, own: list[Experiment], rng: np.random.Generator) -> float:
    reach = axis.reach
    for before, after, gain in own:
        share = 1 / math.sqrt(np.not_equal(before, after).sum())
        factor = GROW if gain == 0 else (SHRINK if gain is None or gain < 0 else GROW) ** share
        reach = min(max(reach * factor, 1e-9), 8 * axis.reach)
    return max(reach, 4 * axis.reach) if rng.random() < LEAP else reach


def _levels(own: list[Experiment], place: int, now: float) -> dict[float, float]:
    """Return how much better each tried value of a number is than its present one, newest first.

    Other numbers have changed meanwhile, so gains are chained and scores are not compared.
    """
    levels = {now: 0.0}
    for before, after, gain in reversed(own):
        old, new = before[place], after[place]
        if gain is None:
            levels.setdefault(new, -math.inf)
        elif gain > 0 and new in levels:
            levels.setdefault(old, levels[new] - gain)
        elif old in levels:
            levels.setdefault(new, levels[old] + gain)
    return levels


def _suggested(
    tried: list[tuple[list[float], float]], box: list[tuple[float, float]], rng: np.random.Generator
) -> list[float]:
    """Have a tree-structured Parzen estimator pick a point. Those outside count as at an end."""
    lows, highs = np.array(box).T
    if len(tried) < 2:
        return [rng.uniform(*ends) for ends in box]
    space: dict[str, optuna.distributions.BaseDistribution]
    space = {str(n): optuna.distributions.FloatDistribution(*ends) for n, ends in enumerate(box)}
    seed, candidates = int(rng.integers(2**31)), 8 if len(box) == 1 else 24
    sampler = optuna.samplers.TPESampler(n_startup_trials=0, n_ei_candidates=candidates, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, level in tried:
        params = dict(zip(space, np.clip(point, lows, highs).tolist(), strict=True))
        study.add_trial(optuna.create_trial(params=params, distributions=space, value=level))
    drawn = study.ask(space).params
    return [float(drawn[name]) for name in space]
