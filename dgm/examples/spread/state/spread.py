"""Moves one point at a time, and keeps the move if the points then repel each other less."""

import json
import os
import random
from math import dist
from pathlib import Path

COUNT = 20  # tune: no
MOVES = 2000  # tune: no
STEP = 0.1  # tune: 0.001..1
COOLING = 0.5  # tune: 0.001..1
HARDNESS = 2


def points() -> list[list[float]]:
    kept = Path(os.environ.get("DGM_KEEP", "."), "points.json")
    start = kept.read_text() if kept.exists() else ""
    rng = random.Random(start)
    found = json.loads(start) if start else [[rng.random(), rng.random()] for _ in range(COUNT)]
    for move in range(MOVES):
        step, old = STEP * COOLING ** (move / MOVES), found.pop(rng.randrange(COUNT))
        new = [min(1.0, max(0.0, rng.gauss(x, step))) for x in old]  # tune: no
        found.append(min(old, new, key=lambda point: repulsion(point, found)))
    kept.write_text(json.dumps(found))
    return found


def repulsion(point: list[float], others: list[list[float]]) -> float:
    return float(sum((dist(point, other) + 1e-3) ** -HARDNESS for other in others))
