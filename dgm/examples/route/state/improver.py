"""Rearrange a stretch of the route, and make the child's improver fonder of the edit just used.

The improver sees neither the stops nor a score. A child whose edit paid becomes a parent and passes
on its fondness, while the others leave no heirs. So the weights below come to favour what works.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from random import Random

REWARD = 1.3
WEIGHTS = {
    "swap": 1.0,
    "move": 1.0,
    "reverse": 1.0,
    "rotate": 1.0,
    "shuffle": 1.0,
    "deal": 1.0,
}
EDITS: dict[str, Callable[[list[int], Random], list[int]]] = {
    "swap": lambda stops, rng: [stops[-1], *stops[1:-1], stops[0]],
    "move": lambda stops, rng: rotated(stops, 1),
    "reverse": lambda stops, rng: stops[::-1],
    "rotate": lambda stops, rng: rotated(stops, rng.randrange(1, len(stops))),
    "shuffle": lambda stops, rng: rng.sample(stops, len(stops)),
    "deal": lambda stops, rng: stops[1::2] + stops[::2],
}


def rotated(stops: list[int], places: int) -> list[int]:
    return stops[places:] + stops[:places]


def main() -> None:
    rng = Random(int(os.environ["DGM_SEED"]))
    (name,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))

    file = Path("state/route.json")
    route = json.loads(file.read_text())
    first, last = sorted(rng.sample(range(len(route)), 2))
    route[first : last + 1] = EDITS[name](route[first : last + 1], rng)
    file.write_text(f"{route}\n")

    old, new = (f'"{name}": {w},' for w in (WEIGHTS[name], round(WEIGHTS[name] * REWARD, 2)))
    Path("state/improver.py").write_text(Path(__file__).read_text().replace(old, new))
    print(f"{name.capitalize()} the stops from place {first} to {last}")


if __name__ == "__main__":
    main()
