"""The point is only read, so none of a variant's code runs."""

import json
from math import cos, tau
from typing import Any

DIMENSIONS, BOUND = 10, 5.12


def score(variant: Any) -> dict[str, object]:
    point = json.loads(variant.read("point.json"))
    if not isinstance(point, list) or len(point) != DIMENSIONS:
        raise ValueError(f"point.json must hold a list of {DIMENSIONS} numbers")
    if not all(isinstance(x, int | float) and abs(x) <= BOUND for x in point):
        raise ValueError(f"each number must be from -{BOUND} to {BOUND}")
    return {"height": sum(10 + x * x - 10 * cos(tau * x) for x in point), "behavior": point}
