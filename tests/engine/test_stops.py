import time

import pytest

import dgm


def count_up(settings, score=lambda x: x, **options):
    return dgm.evolve(
        {"x": "0"},
        lambda files, rng: {"x": str(int(files["x"]) + 1), "salt": str(rng.random())},
        lambda files: score(int(files["x"])),
        strategy="greedy",
        settings=settings,
        **options,
    ).status()


@pytest.mark.parametrize("parallel", [{}, {"workers": 4}, {"workers": 4, "window": 3}])
def test_the_budget_is_met_exactly(parallel):
    status = count_up({"stop.attempts": 13}, **parallel)
    assert (status["attempts"], status["stopped_by"], status["state"]) == (
        13,
        "attempts",
        "finished",
    )


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_a_target_is_read_in_the_direction_of_the_score(direction, sign):
    status = count_up({"stop.target": 5 * sign}, lambda x: x * sign, direction=direction)
    assert (status["attempts"], status["stopped_by"]) == (5, "target")


def test_stale_counts_attempts_since_the_last_gain():
    status = count_up({"stop.stale": 4}, lambda x: min(x, 3))
    assert (status["attempts"], status["stopped_by"]) == (7, "stale")


def test_time_ends_a_run_that_has_no_other_limit():
    assert count_up({"stop.time": "50ms"}, lambda x: time.sleep(0.01) or x)["stopped_by"] == "time"


def test_a_run_in_memory_leaves_no_file(tmp_path):
    count_up({"stop.attempts": 3})
    assert not list(tmp_path.iterdir())


def test_a_run_that_could_never_end_is_refused():
    with pytest.raises(dgm.InputError, match="never end"):
        count_up({})
