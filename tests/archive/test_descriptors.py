"""What novelty compares, in the encodings that people use."""

import pytest

import dgm
from dgm.testing import Bench

LARGE = "".join(f"def step_{n}(x):\n    return x + y\n" for n in range(400))


@pytest.mark.parametrize(
    ("seed", "near", "far"),
    [
        ("00000000", "10000000", "00000111"),
        ("[0, 0, 0]", "[0, 1, 0]", "[1, 1, 1]"),
        ("9.99,-3", "10.01,-3", "9.19,3"),
        ("0 0", "-0.123456789 1e-3", "7 7"),
        ("0 1 2 3 4", "1 0 2 3 4", "4 3 2 1 0"),
        ("ACGTACGTACGTACGT", "ACGTACGTACGTACGA", "TTTTACGTACGTACGA"),
        ("return a + b", "return something + b", "return c * d"),
        (LARGE, LARGE.replace("+", "-", 1), LARGE.replace("+", "-", 9)),
        (LARGE, LARGE.replace("step", "next", 150), LARGE.replace("step", "next", 390)),
    ],
    ids=["bits", "json", "csv", "position", "permutation", "letters", "code", "large", "drifted"],
)
def test_a_small_change_is_nearer_than_a_large_one(seed, near, far):
    bench = Bench("uniform")
    for text in (seed, near, far):
        bench.add(text, 0)
    _, small, large = bench.archive.distances_to(0)
    assert 0 < small < large


@pytest.mark.parametrize("said", ["behavior", "cases"])
def test_what_the_scorer_says_counts_and_the_content_then_does_not(said):
    bench = Bench("uniform")
    for text, value in [("a", 0), ("quite another text", 0), ("b", 1)]:
        bench.add(text, 0, **{said: [value] if said == "behavior" else {"task": value}})
    assert bench.archive.distances_to(0).tolist() == [0, 0, 1]


@pytest.mark.parametrize("field", ["cases", "behavior"])
def test_named_numbers_are_paired_by_name(field):
    said = [{"b": 1, "c": 0}, {"c": 0, "b": 1}, {"a": 0, "b": 1, "c": 0}, {"c": 1, "d": 0}]
    said += [{"z": 1}, {"a": 0, "z": 1}]
    seen = []

    class Watching:
        def choose(self, archive, rng):
            seen.append(archive.distances())
            return 0

    search = dgm.Search({"x": "0"}, score={"score": 0, field: said[0]}, strategy=Watching())
    for number, values in enumerate(said[1:], 1):
        search.tell(search.ask(), {"x": str(number)}, {"score": 0, field: values})
    search.ask()
    assert seen[-1][0].tolist() == [0, 0, 0, 2, 2, 2]
    assert seen[-1][4, 5] == 0
