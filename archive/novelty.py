"""Distances between the members of the archive, kept up to date as members come and go."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from archive.descriptors import WIDTH, Descriptor

Floats = NDArray[np.float64]

_STEPS = 2.0**20
"""Distances are summed in whole steps. Such sums are exact, so the order in which members came
leaves no trace, and a resumed run decides just as an unbroken one."""


class Distances:
    """Distance, in edits, is the edit distance of the symbols plus the differences of the numbers.

    Each number is measured against its own range among the members, rounded up to a power of two,
    so units do not matter and moving a number across its range counts as about one edit.
    """

    def __init__(self, describe: Callable[[int], Descriptor]) -> None:
        self._describe = describe
        self._ids: list[int] = []
        self._symbols: list[str] = []
        self._numbers: Floats = np.zeros((0, WIDTH))
        self._scale: Floats = np.ones(WIDTH)
        self._steps: Floats = np.zeros((0, 0))

    def between(self, ids: Sequence[int]) -> Floats:
        """The square matrix of distances between these members, in this order."""
        self._update(ids)
        return self._steps / _STEPS

    def numbers(self, ids: Sequence[int]) -> Floats:
        """A row of descriptor numbers for each of these members."""
        self._update(ids)
        return self._numbers

    def _update(self, ids: Sequence[int]) -> None:
        if self._ids == ids:
            return
        self._keep_prefix_of(ids)
        known = len(self._ids)
        fresh = [self._describe(member) for member in ids[known:]]
        numbers = np.vstack([self._numbers, *(descriptor.numbers for descriptor in fresh)])
        ranges = np.ptp(numbers, axis=0)
        varying = np.flatnonzero(ranges > 1e-100)
        scale = np.zeros(WIDTH)
        scale[varying] = _STEPS / np.exp2(np.ceil(np.log2(ranges[varying])))
        self._rescale(scale)

        self._ids, self._numbers = list(ids), numbers
        self._symbols += [descriptor.symbols for descriptor in fresh]
        steps = np.zeros((len(ids), len(ids)))
        steps[:known, :known] = self._steps
        edits = cdist(self._symbols[known:], self._symbols, scorer=Levenshtein.distance)
        points = np.rint(numbers[:, varying] * scale[varying])
        for row, text in enumerate(edits, known):
            steps[row] = steps[:, row] = text * _STEPS + np.abs(points - points[row]).sum(axis=1)
        self._steps = steps

    def _keep_prefix_of(self, ids: Sequence[int]) -> None:
        """Forget all but the members with which `ids` begins, in the order they have here."""
        rows: list[int] = []
        for row, member in enumerate(self._ids):
            if len(rows) < len(ids) and member == ids[len(rows)]:
                rows.append(row)
        if len(rows) < len(self._ids):
            self._ids = list(ids[: len(rows)])
            self._symbols = [self._symbols[row] for row in rows]
            self._numbers = self._numbers[rows]
            self._steps = self._steps.take(rows, axis=0).take(rows, axis=1)

    def _rescale(self, scale: Floats) -> None:
        for column in np.flatnonzero(scale != self._scale) if self._ids else ():
            values = self._numbers[:, column]
            if values.min() < values.max():
                self._steps += _gaps(values * scale[column]) - _gaps(values * self._scale[column])
        self._scale = scale


def _gaps(values: Floats) -> Floats:
    points = np.rint(values)
    gaps: Floats = np.abs(points[:, None] - points)
    return gaps
