"""A stand-in for a real agent: it nudges one of the decimal numbers in the solution."""

import os
import random
import re
from pathlib import Path

rng = random.Random(int(os.environ["DGM_SEED"]))
solution = Path("state/solution.py")
text = solution.read_text()
number = rng.choice(list(re.finditer(r"-?\d+\.\d+", text)))
nudged = f"{float(number[0]) + rng.gauss(0, 0.3):.4f}"
solution.write_text(text[: number.start()] + nudged + text[number.end() :])
