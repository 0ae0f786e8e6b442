"""A route past a wall. Its score is the distance from its end to the goal, as the crow flies."""

import numpy as np

START, GOAL = (0, 0), (0, 3)
WALL = 2.5
"""The wall lies at y = 1, and reaches this far to either side."""


def route(files):
    """The corners of the route, one to a line of its file."""
    return np.array([line.split() for line in files["route.txt"].splitlines()], float)


def mutate(files, rng):
    """Go one random step further, within the field."""
    x, y = np.clip(route(files)[-1] + rng.normal(size=2), (-4, -1), (4, 4))
    return {"route.txt": f"{files['route.txt']}{x:.2f} {y:.2f}\n"}


def score(files):
    end = route(files)[-1]
    return {"score": np.linalg.norm(end - GOAL), "behavior": end}


def gate(files):
    (x0, y0), (x1, y1) = np.vstack([START, route(files)])[-2:]
    blocked = (y0 < 1) != (y1 < 1) and abs(x0 + (x1 - x0) * (1 - y0) / (y1 - y0)) < WALL
    return "walks into the wall" if blocked else None


def draw(ax):
    ax.hlines(1, -WALL, WALL, color="0.3", linewidth=4)
    ax.plot(*GOAL, "k+", markersize=12)
    ax.annotate("goal", GOAL, (0, 12), textcoords="offset points", ha="center")
    ax.set(xlim=(-4.2, 4.2), ylim=(-1.2, 4.2), aspect=1)


PROBLEM = {
    "files": {"route.txt": "0 0\n"},
    "mutate": mutate,
    "gate": gate,
    "score": score,
    "direction": "minimize",
}
"""The arguments of `dgm.evolve`, and the first argument of `dgm.compare`."""
