"""Problems written after the default was fixed. Keep them so: never tune a strategy on them."""

import json
from itertools import combinations, pairwise
from random import Random
from string import ascii_lowercase

from numpy.random import Generator

from experiments.suite.smooth import Files, Problem, flip_a_bit


def phrase() -> Problem:
    """Smooth, with rare gains: retype one letter of some prose, and count the right ones."""
    wanted, keys = "a worse step may lead to a better place", f" {ascii_lowercase}"

    def mutate(files: Files, rng: Generator) -> Files:
        text = files["phrase.txt"]
        at = rng.integers(len(text))
        return {"phrase.txt": text[:at] + keys[rng.integers(len(keys))] + text[at + 1 :]}

    def score(files: Files) -> int:
        return sum(map(str.__eq__, files["phrase.txt"], wanted))

    start = "".join(Random(0).choices(keys, k=len(wanted)))
    return {"files": {"phrase.txt": start}, "mutate": mutate, "score": score}


def valley() -> Problem:
    """Smooth: Rosenbrock's function in 5 dimensions, with steps of N(0, 0.05) on every axis."""

    def mutate(files: Files, rng: Generator) -> Files:
        point = json.loads(files["point.json"])
        return {"point.json": json.dumps([x + rng.normal(0, 0.05) for x in point])}

    def score(files: Files) -> float:
        point = json.loads(files["point.json"])
        return float(sum(100 * (y - x * x) ** 2 + (1 - x) ** 2 for x, y in pairwise(point)))

    files = {"point.json": json.dumps([-0.5] * 5)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def colouring() -> Problem:
    """Smooth, with ties: give 40 nodes three colours, and count the clashes on 120 edges."""
    edges = Random(0).sample(list(combinations(range(40), 2)), 120)

    def mutate(files: Files, rng: Generator) -> Files:
        colours = files["colours.txt"].split()
        colours[rng.integers(len(colours))] = ("red", "green", "blue")[rng.integers(3)]
        return {"colours.txt": "\n".join(colours)}

    def score(files: Files) -> int:
        colours = files["colours.txt"].split()
        return sum(colours[one] == colours[other] for one, other in edges)

    files = {"colours.txt": "\n".join(["red"] * 40)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def puzzle() -> Problem:
    """Deceptive: slide the tiles of an 8-puzzle, scored by their Manhattan distance from home."""

    def apart(one: int, other: int) -> int:
        return abs(one // 3 - other // 3) + abs(one % 3 - other % 3)

    def mutate(files: Files, rng: Generator) -> Files:
        tiles = files["board.txt"].split()
        gap = tiles.index("_")
        beside = [cell for cell in range(9) if apart(cell, gap) == 1]
        moved = beside[rng.integers(len(beside))]
        tiles[gap], tiles[moved] = tiles[moved], "_"
        return {"board.txt": " ".join(tiles)}

    def score(files: Files) -> int:
        tiles = enumerate(files["board.txt"].split())
        return sum(apart(cell, "abcdefgh".index(tile)) for cell, tile in tiles if tile != "_")

    files = {"board.txt": "h f g b e d c _ a"}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def knapsack() -> Problem:
    """Deceptive: pack or unpack one of 30 items. A sack over a third of their weight scores 0."""
    draw = Random(0).randint
    items = [(draw(10, 100), draw(10, 100)) for _ in range(30)]
    limit = sum(weight for weight, _ in items) / 3

    def score(files: Files) -> int:
        packed = [item for item, bit in zip(items, files["bits.txt"], strict=True) if bit == "1"]
        fits = sum(weight for weight, _ in packed) <= limit
        return sum(value for _, value in packed) if fits else 0

    return {"files": {"bits.txt": "0" * 30}, "mutate": flip_a_bit, "score": score}


def glass() -> Problem:
    """Rugged: the energy of a Sherrington-Kirkpatrick spin glass of 30 spins."""
    gauss = Random(0).gauss
    bonds = [(one, other, gauss(0, 1)) for one, other in combinations(range(30), 2)]

    def score(files: Files) -> float:
        bits = files["bits.txt"]
        return sum(-bond if bits[one] == bits[other] else bond for one, other, bond in bonds)

    files = {"bits.txt": "0" * 30}
    return {"files": files, "mutate": flip_a_bit, "score": score, "direction": "minimize"}
