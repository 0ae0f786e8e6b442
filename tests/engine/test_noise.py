import pytest

import dgm


def test_a_steady_variant_beats_a_lottery():
    """A lottery scores 1 a tenth of the time, and the steady one always 0.6."""
    for seed in range(5):
        run = dgm.evolve(
            {"kind": "steady"},
            lambda files, rng: {"kind": f"lottery {rng.random()}"},
            lambda files, rng: 0.6 if files["kind"] == "steady" else float(rng.random() < 0.1),
            attempts=60,
            seed=seed,
            settings={"score.noisy": True},
        )
        assert any(metrics["score"] == 1 for metrics in run.attempts().metrics)
        assert run.best.id == 0


@pytest.mark.parametrize(("gain", "least", "most"), [(0.0, 0, 2), (0.05, 20, 20)])
def test_a_gain_is_claimed_only_when_fresh_scores_show_it(gain, least, most):
    statuses = [
        dgm.evolve(
            {"x": "# seed"},
            lambda files, rng: {"x": f"# {rng.random()}"},
            lambda files, rng: 1 + gain * (files["x"] != "# seed") + rng.normal(0, 0.01),
            attempts=30,
            seed=seed,
            settings={"score.noisy": True},
        ).status()
        for seed in range(20)
    ]
    assert least <= sum(status["improved"] for status in statuses) <= most
    estimate = statuses[0]["best"]["confirmed"]
    assert estimate["count"] == 8
    assert estimate["interval"][0] < estimate["mean"] < estimate["interval"][1]
    assert 0.003 < statuses[0]["seed"]["repeats"]["spread"] < 0.03
