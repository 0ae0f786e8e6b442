"""Islands keep their lines apart until a migration."""

import pytest

import dgm
from dgm.testing import Bench
from experiments.suite import smooth


def two_islands(every, capacity=64):
    """The seed's first child lands on one island, and its second on the other."""
    bench = Bench(dgm.Islands(2, every), capacity)
    for text, score in (("seed", 0), ("strong", 9), ("weak", 1)):
        bench.add(text, score)
    return bench


def test_a_weak_island_keeps_its_share_of_the_attempts():
    assert two_islands(every=10).shares() == pytest.approx({0: 0.2, 1: 0.4, 2: 0.4}, abs=0.04)


def test_the_best_of_an_island_migrates_after_its_attempts():
    bench = two_islands(every=2)
    bench.add("worse", -1, parent=1)
    shares = bench.shares()
    assert shares[1] == pytest.approx(36 / 49, abs=0.04)
    assert shares[2] == pytest.approx(9 / 49 / 2, abs=0.03)


def test_the_crowded_island_loses_a_member_though_another_has_a_worse_one():
    bench = two_islands(every=10, capacity=4)
    bench.add("good", 8, parent=1)
    bench.add("fair", 7, parent=1)
    (eviction,) = bench.add("fine", 7.5, parent=1).evictions
    assert (eviction.member, eviction.reason) == (4, "the worst on island 1")
    assert 2 in bench.archive


def test_compare_judges_them():
    arms = {"two": dgm.Islands(2), "islands": "islands"}
    comparison = dgm.compare(smooth.onemax(), arms=arms, seeds=2, attempts=20)
    assert len(comparison.runs()) == 4


@pytest.mark.parametrize("count", [0, 1.5, "4"])
def test_a_bad_count_is_named(count):
    with pytest.raises(ValueError, match="count must be a whole number"):
        dgm.Islands(count)
