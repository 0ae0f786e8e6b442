"""Add, remove or move one knot at random. It sees neither the function nor a score."""

import json
import os
from pathlib import Path
from random import Random


def main() -> None:
    rng, file = Random(int(os.environ["DGM_SEED"])), Path("state/knots.json")
    knots = json.loads(file.read_text())
    edit = rng.choice(["add", "remove", "move", "move"]) if knots else "add"
    if edit == "add":
        knots.append(round(rng.random(), 3))
        print(f"Add a knot at {knots[-1]}")
    elif edit == "remove":
        print(f"Remove the knot at {knots.pop(rng.randrange(len(knots)))}")
    else:
        old = knots.pop(rng.randrange(len(knots)))
        knots.append(round(min(1, max(0, rng.gauss(old, 0.3 / (2 + len(knots))))), 3))
        print(f"Move the knot at {old} to {knots[-1]}")
    file.write_text(f"{sorted(set(knots))}\n")


if __name__ == "__main__":
    main()
