"""Checks a packing in exact rational arithmetic, with no tolerance, and sums its radii."""

import json
from fractions import Fraction
from itertools import combinations
from math import isfinite
from typing import Any

COUNT = 26


def score(variant: Any) -> dict[str, object]:
    rows = variant.call("packing.circles")
    circles = exact(rows)
    for index, (x, y, radius) in enumerate(circles):
        if radius <= 0:
            raise ValueError(f"circle {index} has no positive radius")
        if (excess := radius - min(x, y, 1 - x, 1 - y)) > 0:
            raise ValueError(f"circle {index} crosses a wall by {float(excess):.3g}")
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2:
            overlap = float(r + s) - float((x - u) ** 2 + (y - v) ** 2) ** 0.5
            raise ValueError(f"circles {i} and {j} overlap by {overlap:.3g}")
    radii = sorted(float(radius) for _, _, radius in circles)
    # A program may search at random, so the packing that earned the score is kept with it.
    return {"radii": float(sum(r for _, _, r in circles)), "behavior": radii, "packing": rows}


def exact(rows: object) -> list[list[Fraction]]:
    if not (isinstance(rows, list) and len(rows) == COUNT):
        raise ValueError(f"expected {COUNT} circles")
    for row in rows:
        is_triple = isinstance(row, list) and len(row) == 3
        if not (is_triple and all(type(n) in (int, float) and isfinite(n) for n in row)):
            raise ValueError(f"expected three finite numbers, not {json.dumps(row)[:80]}")
    return [[Fraction(number) for number in row] for row in rows]
