"""A problem whose results can be worked out by hand: a number that mutations move."""


def step(size):
    return lambda files, rng: {"x": str(int(files["x"]) + size)}


def wander(files, rng):
    return {"x": str(int(files["x"]) + int(rng.integers(-900, 1000)))}


def number(files):
    return int(files["x"])


def walk(**changes):
    return {"files": {"x": "0"}, "mutate": wander, "score": number, **changes}


def paces(**sizes):
    """Greedy arms that move by a fixed amount with each attempt."""
    return {name: {"strategy": "greedy", "mutate": step(size)} for name, size in sizes.items()}
