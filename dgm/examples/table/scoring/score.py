"""The knots are only read, so none of a variant's code runs."""

import json
from bisect import bisect_right
from math import sin, sqrt
from statistics import fmean
from typing import Any

MOST_KNOTS = 22
PLACES = [(n + 0.5) / 500 for n in range(500)]


def function(x: float) -> float:
    return sin(12 * x * x) / (1 + 2 * x)


def looked_up(x: float, knots: list[float]) -> float:
    at = bisect_right(knots, x)
    left, right = knots[at - 1], knots[at]
    return function(left) + (function(right) - function(left)) * (x - left) / (right - left)


def score(variant: Any) -> dict[str, float]:
    given = json.loads(variant.read("knots.json"))
    if len(given) > MOST_KNOTS or not all(0 <= knot <= 1 for knot in given):
        raise ValueError(f"knots.json must list at most {MOST_KNOTS} numbers from 0 to 1")
    knots = sorted({0.0, 1.0, *given})
    error = sqrt(fmean((looked_up(x, knots) - function(x)) ** 2 for x in PLACES))
    return {"error": error, "entries": len(knots)}
