"""Randomness as a function of what it is for, so that order and timing cannot change it."""

import hashlib
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=16)
def derive_seed(*labels: object) -> int:
    """A seed below 2**31, which shells, awk and C accept."""
    return int.from_bytes(_hash(labels)[:4]) >> 1


def derive_rng(*labels: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(_hash(labels)[:16]))


def _hash(labels: tuple[object, ...]) -> bytes:
    return hashlib.sha256("/".join(map(str, labels)).encode()).digest()
