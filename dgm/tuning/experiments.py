"""What tuning has tried on one design, and what that says about each of its numbers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archive.novelty import Floats
from archive.records import Move
from dgm.tuning.numbers import Numbers, Values

BREAKS_AT_FIRST, ACTS_AT_FIRST = 0.1, 0.6
"""Before any trial, a change is taken to break the program, or to move its score, so often."""
BROKEN, IDLE = 1.7, 3
"""A number is given up after the blame for so many failures, or so many changes without effect."""


class Experiment(NamedTuple):
    """Holds a child's values and its parent's, and what the child gained.

    `gain` is None if the child broke, and 0 if no effect could be seen.
    """

    before: Values
    after: Values
    gain: float | None


@dataclass(frozen=True)
class Experiments:
    """Holds the numbers of a design, the experiments on them, and the values to go on from."""

    numbers: Numbers
    done: tuple[Experiment, ...]
    current: Values
    move: Move = Move.TUNE

    @cached_property
    def changed(self) -> NDArray[np.bool_]:
        """Whether each experiment, in rows, changed each number."""
        rows = [np.not_equal(each.before, each.after) for each in self.done]
        return np.array(rows, bool).reshape(len(self.done), len(self.numbers.each))

    @cached_property
    def gains(self) -> Floats:
        """The gain of each experiment, or NaN if it broke."""
        return np.array([each.gain for each in self.done], float)

    @cached_property
    def breaking(self) -> Blame:
        return _blame(self.changed, np.isnan(self.gains), BREAKS_AT_FIRST)

    @cached_property
    def acting(self) -> Blame:
        ran = ~np.isnan(self.gains)
        return _blame(self.changed[ran], self.gains[ran] != 0, ACTS_AT_FIRST)

    @cached_property
    def only_break(self) -> NDArray[np.bool_]:
        has_run = self.changed[~np.isnan(self.gains)].any(axis=0)
        return (self.breaking.total >= BROKEN) & ~has_run

    @cached_property
    def do_nothing(self) -> NDArray[np.bool_]:
        idle = self.changed[self.gains == 0].sum(axis=0)
        return np.asarray((idle >= IDLE) & (self.acting.total < 0.5))

    @property
    def worth_changing(self) -> NDArray[np.bool_]:
        return ~(self.only_break | self.do_nothing)


class Blame(NamedTuple):
    """Says by number how likely a change of it is to cause an event, and how often it has."""

    chance: Floats
    total: Floats


def _blame(changed: NDArray[np.bool_], happened: NDArray[np.bool_], at_first: float) -> Blame:
    """Share each event among the numbers that were changed, any of which may have caused it.

    This is expectation-maximisation for a noisy OR. What is usual among the tried numbers of this
    program counts as half a trial of each.
    """
    tries, events = changed.sum(axis=0), changed[happened]
    chance, total = np.full(len(tries), at_first), np.zeros(len(tries))
    for _ in range(10):
        any_acts = 1 - np.prod(1 - events * chance, axis=1)
        total = (events * chance / np.maximum(any_acts, 1e-9)[:, None]).sum(axis=0)
        usual = (3 * at_first + chance[tries > 0].sum()) / (3 + np.count_nonzero(tries))
        chance = np.minimum((usual / 2 + total) / (0.5 + tries), 0.999)
    return Blame(chance, total)
