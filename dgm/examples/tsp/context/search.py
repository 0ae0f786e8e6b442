"""Makes a city the neighbour of a near one, by reversing the stretch between or by moving it."""

import json
import os
import random
from math import dist
from pathlib import Path

rng = random.Random(int(os.environ["DGM_SEED"]))
cities = json.loads(Path("context/cities.json").read_text())
file = Path("state/tour.json")
tour = json.loads(file.read_text())

start = rng.randrange(len(tour))
city, *rest = tour[start:] + tour[:start]
if rng.random() < 0.5:
    rest.reverse()
nearest = sorted(rest[1:-1], key=lambda other: dist(cities[city], cities[other]))
other = nearest[int(rng.expovariate(0.5)) % len(nearest)]
place = rest.index(other)
if rng.random() < 0.7:
    tour = [city, *rest[place::-1], *rest[place + 1 :]]
else:
    tour = [*rest[:place], city, *rest[place:]]

# One spelling for each round trip, so that a tour seen before is known as a duplicate.
tour = tour[tour.index(0) + 1 :] + tour[: tour.index(0)]
file.write_text(json.dumps([0, *min(tour, tour[::-1])]) + "\n")
print(f"Go from {city} straight to {other}")
