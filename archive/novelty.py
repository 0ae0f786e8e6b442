"""Distances between the members of the archive, kept up to date as members come and go."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from archive.descriptors import WIDTH, Descriptor

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_STEPS = 2**16
"""Distances are summed in whole steps. Such sums are exact, so the order in which members came
leaves no trace, and a resumed run decides just as an unbroken one."""
_NOWHERE = np.iinfo(np.int32).max


class Distances:
    """Distance, in edits, is the edit distance of the symbols plus the differences of the numbers.

    Each number is measured against its own range among the members, rounded up to a power of two,
    so units do not matter and moving a number across its range counts as about one edit.

    Each method takes the ids of all present members, and answers in that order.
    """

    def __init__(self, describe: Callable[[int], Descriptor]) -> None:
        self._describe = describe
        self._ids: list[int] = []
        self._symbols: list[str] = []
        self._numbers: Floats = np.zeros((0, WIDTH))
        self._scale: Floats = np.zeros(WIDTH)
        self._used = np.zeros(WIDTH, np.bool_)
        self._steps = np.zeros((0, 0), np.int32)
        self._rows: dict[int, int] = {}
        self._asked: Sequence[int] = []
        self._order: Rows = np.zeros(0, np.intp)

    def between(self, ids: Sequence[int]) -> Floats:
        """The square matrix of distances."""
        rows = self._update(ids)
        return self._steps[np.ix_(rows, rows)] / np.float64(_STEPS)

    def to(self, member: int, ids: Sequence[int]) -> Floats:
        """The distances to one member."""
        rows = self._update(ids)
        distances: Floats = self._steps[self._rows[member], rows] / _STEPS
        return distances

    def to_nearest_above(self, ranks: Rows, ids: Sequence[int]) -> Floats:
        """The distance from each to the nearest of a lower rank number, or infinity."""
        rows, count = self._update(ids), len(ids)
        stored = np.empty(count, np.int32)
        stored[rows] = ranks
        nearest = np.empty(count, np.int32)
        for start in range(0, count, 128):  # in blocks that stay in the processor's cache
            block = slice(start, min(start + 128, count))
            barred = (stored >= stored[block, None]) * np.int32(_NOWHERE)
            nearest[block] = np.maximum(barred, self._steps[block, :count], out=barred).min(axis=1)
        return np.where(nearest == _NOWHERE, np.inf, nearest / _STEPS)[rows]

    def numbers(self, ids: Sequence[int]) -> Floats:
        """A row of descriptor numbers for each."""
        rows = self._update(ids)
        return self._numbers[rows]

    def _update(self, ids: Sequence[int]) -> Rows:
        """Catch up with the membership, and return the row in which each member is stored."""
        if ids != self._asked:
            present = set(ids)
            for member in self._rows.keys() - present:
                self._remove(member)
            known = len(self._ids)
            self._reserve(len(ids))
            for member in present - self._rows.keys():
                self._append(member)
            self._measure(known, self._rescale(known))
            self._asked = list(ids)
            self._order = np.fromiter(map(self._rows.__getitem__, ids), np.intp, len(ids))
        return self._order

    def _reserve(self, count: int) -> None:
        if count > len(self._steps):
            more = count + count // 8 - len(self._steps)
            self._steps = np.pad(self._steps, (0, more))
            self._numbers = np.pad(self._numbers, ((0, more), (0, 0)))

    def _append(self, member: int) -> None:
        descriptor = self._describe(member)
        row = self._rows[member] = len(self._ids)
        self._ids.append(member)
        self._symbols.append(descriptor.symbols)
        self._numbers[row] = descriptor.numbers
        self._used |= descriptor.numbers != 0

    def _remove(self, member: int) -> None:
        """Fill the gap with the last row, so that nothing else has to move."""
        row, last = self._rows[member], len(self._ids) - 1
        self._rows[self._ids[last]] = row
        self._ids[row], self._symbols[row] = self._ids[last], self._symbols[last]
        self._numbers[row] = self._numbers[last]
        self._steps[row] = self._steps[last]
        self._steps[:, row] = self._steps[:, last]
        del self._rows[member], self._ids[last], self._symbols[last]

    def _rescale(self, known: int) -> Floats:
        """Fit the scale to the members, and return their numbers in whole steps, a column each.

        The distances among the first `known` rows are corrected for the new scale.
        """
        (columns,) = self._used.nonzero()
        numbers = self._numbers.T[columns, : len(self._ids)]
        if not len(columns):
            return numbers
        ranges = numbers.max(axis=1) - numbers.min(axis=1)
        scale = _STEPS / np.exp2(np.ceil(np.log2(np.where(ranges > 1e-100, ranges, np.inf))))
        before = self._scale[columns]
        for at in (scale != before).nonzero()[0] if known else ():
            values = numbers[at, :known]
            self._steps[:known, :known] += _gaps(values * scale[at]) - _gaps(values * before[at])
        self._scale[columns] = scale
        points: Floats = np.rint(numbers * scale[:, None])
        return points

    def _measure(self, known: int, points: Floats) -> None:
        """Fill in the distances of the rows after the first `known`."""
        texts, count = self._symbols, len(self._ids)
        for row in range(known, count):
            steps = np.abs(points - points[:, row, None]).sum(axis=0)
            if texts.count(texts[row]) < count:
                steps += _STEPS * cdist([texts[row]], texts, scorer=Levenshtein.distance)[0]
            self._steps[row, :count] = self._steps[:count, row] = steps


def _gaps(values: Floats) -> NDArray[np.int32]:
    points = np.rint(values)
    offsets = (points - points[0]).astype(np.int32)
    gaps: NDArray[np.int32] = np.abs(offsets[:, None] - offsets)
    return gaps
