"""The route is only read, so none of a variant's code runs."""

import json
from math import dist
from random import Random
from typing import Any

_rng = Random(0)
STOPS = [(_rng.uniform(0, 100), _rng.uniform(0, 100)) for _ in range(100)]


def score(variant: Any) -> dict[str, object]:
    route = json.loads(variant.read("route.json"))
    if not isinstance(route, list) or sorted(route) != list(range(len(STOPS))):
        raise ValueError(f"route.json must list each stop from 0 to {len(STOPS) - 1} once")
    return {"length": sum(dist(STOPS[route[at - 1]], STOPS[stop]) for at, stop in enumerate(route))}
