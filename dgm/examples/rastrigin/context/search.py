"""Moves the point along one axis or two, by steps of any scale, blind to the function."""

import json
import os
import random
from pathlib import Path

BOUND = 5.12

rng = random.Random(int(os.environ["DGM_SEED"]))
file = Path("state/point.json")
point = json.loads(file.read_text())
axes = rng.sample(range(len(point)), rng.choice([1, 1, 1, 2]))
for axis in axes:
    step = rng.gauss(0, 10 ** rng.uniform(-1.2, 0.6))
    point[axis] = round(min(BOUND, max(-BOUND, point[axis] + step)), 6)
file.write_text(json.dumps(point) + "\n")
print("Set", ", ".join(f"x{axis} to {point[axis]}" for axis in axes))
