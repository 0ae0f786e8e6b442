"""What the route's improver writes into itself is inherited, unless it is frozen."""

import runpy
from types import SimpleNamespace

import pytest

import dgm
from dgm.examples import EXAMPLES

FOLDER = EXAMPLES["route"]


def rewards(variant):
    """How many rewards the weights in a variant's improver hold."""
    improver = {"__name__": "improver"}
    exec(variant.files["improver.py"], improver)
    steps = [1.0]
    while len(steps) < 30:
        steps.append(round(steps[-1] * improver["REWARD"], 2))
    return sum(steps.index(weight) for weight in improver["WEIGHTS"].values())


@pytest.mark.parametrize("frozen", [False, True])
def test_rewards_add_up_along_a_lineage_unless_the_improver_is_frozen(tmp_path, frozen):
    run = dgm.run(FOLDER, attempts=14, settings={"mutator.frozen": frozen}, out=tmp_path / "run")
    generation = run.attempts().generation[run.best.id]
    assert generation > 1
    assert rewards(run.best) == (1 if frozen else generation)


@pytest.mark.parametrize("route", [[0] * 100, list(range(99)), {}])
def test_the_scorer_refuses_a_route_that_misses_a_stop(route):
    score = runpy.run_path(FOLDER / "scoring" / "score.py")["score"]
    with pytest.raises(ValueError, match="each stop"):
        score(SimpleNamespace(read=lambda name: str(route)))
