"""Problems on which a greedy ratchet does well. Each gives the arguments of `dgm.evolve`."""

import json
import re
import zlib
from math import cos, dist, pi, sqrt
from random import Random
from typing import Any

from numpy.random import Generator

Files = dict[str, str]
Problem = dict[str, Any]


def flip_a_bit(files: Files, rng: Generator) -> Files:
    bits = files["bits.txt"]
    at = rng.integers(len(bits))
    return {"bits.txt": bits[:at] + "10"[int(bits[at])] + bits[at + 1 :]}


def onemax() -> Problem:
    """Count the ones among 100 bits."""
    return {
        "files": {"bits.txt": "0" * 100},
        "mutate": flip_a_bit,
        "score": lambda files: files["bits.txt"].count("1"),
    }


def noisy() -> Problem:
    """OneMax seen through normal noise of deviation 1, and judged without it."""
    problem = onemax()
    ones = problem["score"]

    def score(files: Files) -> float:
        # A content is scored once, so noise that its text decides is as good as fresh.
        return float(ones(files)) + Random(zlib.crc32(files["bits.txt"].encode())).gauss(0, 1)

    return {**problem, "score": score, "holdout": ones}


def rastrigin() -> Problem:
    """Rastrigin's function in 10 dimensions. A step of N(0, 0.5) often clears a ripple."""

    def mutate(files: Files, rng: Generator) -> Files:
        point = json.loads(files["point.json"])
        point[rng.integers(len(point))] += rng.normal(0, 0.5)
        return {"point.json": json.dumps(point)}

    def score(files: Files) -> float:
        return sum(x * x + 10 - 10 * cos(2 * pi * x) for x in json.loads(files["point.json"]))

    uniform = Random(0).uniform
    start = json.dumps([uniform(-5, 5) for _ in range(10)])
    files = {"point.json": start}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def tour() -> Problem:
    """The length of a tour of 20 cities, changed by reversing a stretch (2-opt)."""
    uniform = Random(0).uniform
    cities = {str(city): (uniform(0, 100), uniform(0, 100)) for city in range(20)}

    def mutate(files: Files, rng: Generator) -> Files:
        order = files["tour.txt"].split()
        start, end = sorted(rng.integers(len(order), size=2).tolist())
        order[start : end + 1] = order[start : end + 1][::-1]
        return {"tour.txt": " ".join(order)}

    def score(files: Files) -> float:
        stops = [cities[city] for city in files["tour.txt"].split()]
        return round(sum(map(dist, stops, stops[1:] + stops[:1])), 6)

    files = {"tour.txt": " ".join(cities)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def curve() -> Problem:
    """Fit the constants in the source of a polynomial. The score is the root mean square error."""
    points = [(x / 5, 3 * cos(0.4 * x) + x / 5) for x in range(-5, 6)]

    def mutate(files: Files, rng: Generator) -> Files:
        source = files["model.py"]
        constants = list(re.finditer(r"-?\d+\.\d+", source))
        old = constants[rng.integers(len(constants))]
        new = float(old[0]) + rng.normal(0, 0.1)
        return {"model.py": f"{source[: old.start()]}{new:.4f}{source[old.end() :]}"}

    def score(files: Files) -> float:
        module: dict[str, Any] = {}
        exec(files["model.py"], module)
        return sqrt(sum((module["model"](x) - y) ** 2 for x, y in points) / len(points))

    terms = " + ".join(f"0.0 * x**{power}" for power in range(5))
    files = {"model.py": f"def model(x):\n    return {terms}\n"}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def schedule() -> Problem:
    """Move 60 jobs among 8 machines to even their loads. The score is the loads' deviation."""
    lengths = Random(0).choices(range(1, 100), k=60)
    machines, mean = range(8), sum(lengths) / 8

    def mutate(files: Files, rng: Generator) -> Files:
        places = files["places.csv"].split(",")
        places[rng.integers(len(places))] = str(rng.integers(len(machines)))
        return {"places.csv": ",".join(places)}

    def score(files: Files) -> float:
        loads = [0 for _ in machines]
        for length, place in zip(lengths, files["places.csv"].split(","), strict=True):
            loads[int(place)] += length
        return sqrt(sum((load - mean) ** 2 for load in loads) / len(loads))

    files = {"places.csv": ",".join("0" for _ in lengths)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}
