"""Distances between members."""

import numpy as np
import pytest

from archive.descriptors import WIDTH, Descriptor
from archive.novelty import Distances
from dgm.testing import Bench


def archive_of(*variants):
    bench = Bench("uniform")
    for text, score in variants:
        bench.add(text, score)
    return bench.archive


def test_distance_adds_edits_to_numbers_measured_against_their_range():
    archive = archive_of(("a 0 0", 0), ("a 4 0", 0), ("a 1 1024", 0), ("a 0 0 ;", 0))
    assert archive.distances()[0].tolist() == [0, 1, 1.25, 1]
    assert archive.distances_to(2).tolist() == archive.distances()[2].tolist()


def test_novelty_is_the_distance_to_the_nearest_better_and_the_first_of_equals_is_better():
    archive = archive_of(("00000", 1), ("11100", 5), ("11111", 5), ("10000", 2))
    assert archive.novelty().tolist() == [1, np.inf, 2, 2]


@pytest.mark.parametrize("size", [5, 150])
def test_the_order_in_which_members_came_and_went_leaves_no_trace(size):
    rng = np.random.default_rng(size)

    def random_descriptor():
        numbers = np.zeros(WIDTH)
        numbers[rng.integers(4, size=2)] = rng.standard_cauchy(2) * 1e3
        return Descriptor("".join(rng.choice(list("ab"), rng.integers(6))), numbers)

    described = [random_descriptor() for _ in range(size + 20)]
    kept, ids = Distances(described.__getitem__), list(range(size))
    for _ in range(40):
        ids.pop(rng.integers(size))
        ids.append(int(rng.choice([n for n in range(size + 20) if n not in ids])))
        kept.between(ids)
    matrix, ranks = Distances(described.__getitem__).between(ids), rng.permutation(size)
    assert (kept.between(ids) == matrix).all()
    nearest = np.where(ranks < ranks[:, None], matrix, np.inf).min(axis=1)
    assert (kept.to_nearest_above(ranks, ids) == nearest).all()


def test_huge_and_tiny_numbers_count_as_one_edit_at_most():
    archive = archive_of(("1e999 1e-300", 0), ("-1e999 2e-300", 0), ("3 0", 0))
    assert 0 < archive.distances().max() <= 1
