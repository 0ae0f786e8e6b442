"""Problems on which a greedy ratchet gets stuck. Each gives the arguments of `dgm.evolve`."""

import json
from math import dist
from operator import mul
from random import Random

from numpy.random import Generator

from experiments.suite.smooth import Files, Problem, flip_a_bit

MAZE = """\
#####################
#         #         #
# ####### # ####### #
# #     # # #     # #
# # ### #   # ### # #
#   #G  #####   #   #
# ####### S ####### #
#       #   #       #
####### #   # #######
#                   #
#####################
""".splitlines()


def traps() -> Problem:
    """Five traps of three bits, which score 2, 1, 0 and 3 for none to three ones. 15 is best."""

    def score(files: Files) -> int:
        bits = files["bits.txt"]
        return sum((2, 1, 0, 3)[bits.count("1", at, at + 3)] for at in range(0, len(bits), 3))

    return {"files": {"bits.txt": "0" * 15}, "mutate": flip_a_bit, "score": score}


def nk() -> Problem:
    """Kauffman's NK landscape with N = 20 and K = 4 adjacent bits, in percent."""
    uniform = Random(0).random
    tables = [[uniform() for _ in range(32)] for _ in range(20)]

    def score(files: Files) -> float:
        ring = files["bits.txt"] * 2
        return 5 * sum(table[int(ring[at : at + 5], 2)] for at, table in enumerate(tables))

    return {"files": {"bits.txt": "0" * 20}, "mutate": flip_a_bit, "score": score}


def wall() -> Problem:
    """The distance to a goal 5 behind the bottom of a U, 16 wide and 12 deep, on an open plane.

    The start is inside the U. A step is N(0, 1) on each axis, and is not taken if it meets a wall.
    """

    def blocked(x: float, y: float, to_x: float, to_y: float) -> bool:
        if (y < 0) != (to_y < 0) and abs(x - y * (to_x - x) / (to_y - y)) <= 8:
            return True
        crossed = [side for side in (-8, 8) if (x < side) != (to_x < side)]
        return any(-12 <= y + (side - x) * (to_y - y) / (to_x - x) <= 0 for side in crossed)

    def mutate(files: Files, rng: Generator) -> Files:
        x, y = map(float, files["position.txt"].split())
        to_x, to_y = x + rng.normal(), y + rng.normal()
        return files if blocked(x, y, to_x, to_y) else {"position.txt": f"{to_x} {to_y}"}

    def score(files: Files) -> float:
        return dist(tuple(map(float, files["position.txt"].split())), (0, 5))

    files = {"position.txt": "0.0 -4.0"}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def lock() -> Problem:
    """Wide plateaus: a lock of six groups of three dials tells only how many groups are right.

    Each dial has three positions.
    """
    secret = [[1 + bit for bit in Random(group).choices((0, 1), k=3)] for group in range(6)]

    def mutate(files: Files, rng: Generator) -> Files:
        groups = json.loads(files["dials.json"])
        groups[rng.integers(6)][rng.integers(3)] = int(rng.integers(3))
        return {"dials.json": json.dumps(groups)}

    def score(files: Files) -> int:
        return sum(map(list.__eq__, json.loads(files["dials.json"]), secret))

    return {"files": {"dials.json": json.dumps([[0] * 3] * 6)}, "mutate": mutate, "score": score}


def labs() -> Problem:
    """The energy of a low-autocorrelation sequence of 20 signs. 26 is best."""

    def mutate(files: Files, rng: Generator) -> Files:
        signs = [int(sign) for sign in files["signs.csv"].split(",")]
        signs[rng.integers(len(signs))] *= -1
        return {"signs.csv": ",".join(map(str, signs))}

    def score(files: Files) -> int:
        signs = [int(sign) for sign in files["signs.csv"].split(",")]
        return sum(sum(map(mul, signs, signs[lag:])) ** 2 for lag in range(1, len(signs)))

    files = {"signs.csv": ",".join(["1"] * 20)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}


def maze() -> Problem:
    """The straight distance to G from a cell of a maze. The only problem that gives `behavior`."""
    cells = {(x, y): mark for y, row in enumerate(MAZE) for x, mark in enumerate(row)}
    start, goal = (next(cell for cell in cells if cells[cell] == mark) for mark in "SG")

    def mutate(files: Files, rng: Generator) -> Files:
        x, y = json.loads(files["cell.json"])
        around = [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
        free = [cell for cell in around if cells[cell] != "#"]
        return {"cell.json": json.dumps(free[rng.integers(len(free))])}

    def score(files: Files) -> dict[str, object]:
        cell = json.loads(files["cell.json"])
        return {"score": dist(cell, goal), "behavior": cell}

    files = {"cell.json": json.dumps(start)}
    return {"files": files, "mutate": mutate, "score": score, "direction": "minimize"}
