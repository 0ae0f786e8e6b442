"""Simulated problems that are shaped like runs of a model. Each gives the arguments of `evolve`.

In 25 published runs of frontier models, 4.5% of children failed, 37% tied with their parent and 24%
beat it. Here a variant is a few hidden numbers. Its file is scrambled, so that the distance between
two variants tells a strategy nothing, not even which design they have.
"""

import hashlib
import struct
from collections.abc import Callable

from numpy.random import Generator

from experiments.suite.smooth import Files, Problem

State = tuple[float, float]
"""The quality of a variant, and one hidden trait."""


def simulated(
    first: State,
    step: Callable[[float, float, Generator], State],
    score: Callable[[float], float] = float,
    ties: float = 0.37,
    broken: float = 0.045,
) -> Problem:
    def scrambled(salt: bytes, data: bytes) -> bytes:
        return bytes(a ^ b for a, b in zip(data, hashlib.md5(salt).digest(), strict=True))

    def written(state: State, salt: bytes) -> Files:
        return {"variant": "x" + (salt + scrambled(salt, struct.pack("dd", *state))).hex()}

    def read(files: Files) -> State:
        data = bytes.fromhex(files["variant"][1:])
        return struct.unpack("dd", scrambled(data[:4], data[4:]))

    def mutate(files: Files, rng: Generator) -> Files:
        draw, state = rng.random(), read(files)
        if draw < broken:
            raise RuntimeError("a broken child")
        return written(state if draw < broken + ties else step(*state, rng), rng.bytes(4))

    files = written(first, bytes(4))
    return {"files": files, "mutate": mutate, "score": lambda files: score(read(files)[0])}


def steady() -> Problem:
    """Smooth: two changes in five gain, however far the run has come."""
    return simulated((0, 0), lambda quality, _, rng: (quality + rng.normal(-0.25, 1), 0))


def rare() -> Problem:
    """Smooth: one child in twenty gains, and the others that change anything lose."""

    def step(quality: float, _: float, rng: Generator) -> State:
        return quality + (1 if rng.random() < 0.085 else -1) * rng.exponential(), 0

    return simulated((0, 0), step)


def talent() -> Problem:
    """A hidden, inherited talent sets how good a variant's children are."""

    def step(quality: float, talent: float, rng: Generator) -> State:
        return quality + rng.normal(talent, 1), min(1, talent + rng.normal(0, 0.25))

    return simulated((0, -0.5), step)


def ceilings() -> Problem:
    """Each design has a ceiling. A new one starts well below its parent, and may end above it."""

    def step(quality: float, ceiling: float, rng: Generator) -> State:
        if rng.random() < 0.25:
            lower = quality - rng.uniform(0.3, 1.2)
            return lower, max(lower, ceiling + rng.normal(0.3, 0.8))
        if rng.random() < 0.55:
            return quality + rng.uniform(0.2, 0.8) * (ceiling - quality), ceiling
        return quality - rng.exponential(0.15), ceiling

    return simulated((0, 1), step)


# The problems below had no part in tuning the default. Keep it so.


def rewrites() -> Problem:
    """Ceilings: a rewrite starts again from near the seed, with a ceiling drawn afresh."""

    def step(quality: float, ceiling: float, rng: Generator) -> State:
        if rng.random() < 0.2:
            return rng.uniform(0, 0.5), 0.5 + rng.lognormal(0, 0.8)
        return min(ceiling, quality + rng.normal(0.2, 0.35) * (ceiling - quality + 0.05)), ceiling

    return simulated((0, 1), step)


def tests_passed() -> Problem:
    """Ceilings, in whole numbers: a change of design breaks some tests, and lifts a hard limit."""

    def step(passed: float, limit: float, rng: Generator) -> State:
        if rng.random() < 0.2:
            return passed - rng.integers(2, 7), limit + rng.integers(-2, 9)
        return min(limit, passed + rng.choice([-3, -1, 1, 2, 3])), limit

    return simulated((20, 25), step, ties=0.3)


def halving() -> Problem:
    """Smooth: an error to minimize, from which each gain takes a share, so that gains shrink."""

    def step(error: float, _: float, rng: Generator) -> State:
        return error * rng.lognormal(0.03, 0.12), 0

    return {**simulated((1000, 0), step), "direction": "minimize"}


def fragile() -> Problem:
    """Smooth: half of the children are broken, and gains are few and of very unequal size."""

    def step(quality: float, _: float, rng: Generator) -> State:
        return quality + (rng.lognormal(-1, 1.2) if rng.random() < 0.3 else -rng.exponential(2)), 0

    return simulated((0, 0), step, ties=0.1, broken=0.5)
