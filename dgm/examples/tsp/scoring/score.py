"""The tour is only read, so none of a variant's code runs."""

import json
from itertools import combinations, pairwise
from math import dist
from pathlib import Path
from typing import Any


def score(variant: Any) -> dict[str, object]:
    cities = json.loads(Path("context/cities.json").read_text())
    tour = json.loads(variant.read("tour.json"))
    if not isinstance(tour, list) or sorted(tour) != list(range(len(cities))):
        raise ValueError(f"tour.json must list each of 0 to {len(cities) - 1} once")
    legs = {(min(leg), max(leg)) for leg in pairwise([*tour, tour[0]])}
    return {
        "length": sum(dist(cities[a], cities[b]) for a, b in sorted(legs)),
        "behavior": [int(pair in legs) for pair in combinations(range(len(cities)), 2)],
    }
