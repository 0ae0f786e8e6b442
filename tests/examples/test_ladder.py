"""The bundled word ladder is deceptive, and the default strategy gets through it."""

import runpy
from functools import cache
from random import Random
from types import SimpleNamespace

import pytest

import dgm
from dgm.examples import EXAMPLES

FOLDER = EXAMPLES["ladder"]
WORDS = (FOLDER / "context" / "words.txt").read_text().split()
improver = SimpleNamespace(**runpy.run_path(FOLDER / "context" / "improver.py"))
scorer = SimpleNamespace(**runpy.run_path(FOLDER / "scoring" / "score.py"))


def score(ladder):
    return scorer.score(SimpleNamespace(read={"ladder.txt": ladder}.get))


@cache
def neighbours(word):
    return [other for other in WORDS if improver.adjacent(word, other)]


def test_without_a_step_back_no_ladder_gets_past_imp():
    ladders = [[scorer.START]]
    for ladder in ladders:
        here = score(" ".join(ladder))["distance"]
        longer = ([*ladder, word] for word in neighbours(ladder[-1]) if word not in ladder)
        ladders += [new for new in longer if score(" ".join(new))["distance"] <= here]
    assert ladders == [["asp"], ["asp", "amp"], ["asp", "amp", "imp"]]


@pytest.mark.parametrize(
    ("ladder", "fault"),
    [("man", "must start"), ("", "must start"), ("asp man", "one letter"), ("asp msp", "not in")],
)
def test_the_scorer_refuses_a_broken_ladder(ladder, fault):
    with pytest.raises(ValueError, match=fault):
        score(ladder)


@pytest.mark.parametrize("seed", range(2))
def test_the_archive_reaches_the_goal_through_a_worse_variant(seed):
    def mutate(files, rng):
        ladder = files["ladder.txt"].split()
        child = improver.extend(ladder, neighbours(ladder[-1]), Random(rng.random()))
        return {"ladder.txt": " ".join(child)}

    run = dgm.evolve(
        {"ladder.txt": scorer.START},
        mutate,
        lambda files: score(files["ladder.txt"]),
        direction="minimize",
        attempts=300,
        seed=seed,
        settings={"score.name": "distance", "stop.target": 0},
    )
    assert run.best.files["ladder.txt"].endswith("man")
    assert run.stepping_stones().below_best.max() > 0


def test_the_folder_runs_as_it_is(tmp_path):
    run = dgm.run(FOLDER, attempts=2, out=tmp_path / "run")
    assert list(run.attempts().status)[:2] == ["scored", "scored"]
    assert run.variant(1).files["ladder.txt"].split()[1] in neighbours("asp")
