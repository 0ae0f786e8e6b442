"""Scales one of the model's hyperparameters up or down."""

import os
import random
import re
from pathlib import Path

rng = random.Random(int(os.environ["DGM_SEED"]))
file = Path("state/model.py")
source = file.read_text()
line = rng.choice(list(re.finditer(r"(?m)^(WIDTH|LAYERS|CONTEXT|BATCH|RATE) = (.+)$", source)))
name, old = line.groups()
scaled = float(old) * rng.uniform(1.4, 2.5) ** rng.choice([-1, 1])
new = max(1, round(scaled)) if old.isdigit() else float(f"{scaled:.3g}")
file.write_text(f"{source[: line.start(2)]}{new}{source[line.end(2) :]}")
print(f"Change {name} from {old} to {new}")
