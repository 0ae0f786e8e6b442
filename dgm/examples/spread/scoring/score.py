"""Measures the smallest distance between two of the points."""

from itertools import combinations
from math import dist
from typing import Any

COUNT = 20


def score(variant: Any) -> float:
    points = variant.call("spread.points")
    if len(points) != COUNT or not all(0 <= x <= 1 and 0 <= y <= 1 for x, y in points):
        raise ValueError(f"expected {COUNT} points within the unit square")
    return min(dist(a, b) for a, b in combinations(points, 2))
