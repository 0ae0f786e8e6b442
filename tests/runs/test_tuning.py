"""Runs that tune, alone and beside a mutator."""

import math
import re
from collections import Counter

import pytest

import dgm
from dgm.results.run import history_of
from dgm.results.scene import Scene
from tests.support import cli, rows, strict_json, write_files, write_problem

SCORER = """
def score(variant):
    a, b = variant.call("model.settings")
    return -((a - 3) ** 2) - (b + 2) ** 2
"""
MODEL = "A = 1.0\nB = 1\n\n\ndef settings():\n    return A, B\n"


def values(files):
    found = {}
    exec(files["a.py"], found)
    return found


def problem(**sections):
    return write_problem("p", SCORER, {"state/model.py": MODEL}, mutable="model.py", **sections)


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_signs_zeros_and_unlike_scales_are_all_found(seed):
    def score(files):
        v = values(files)
        assert isinstance(v["SIZE"], int)
        logs = math.log(v["RATE"] / 3e-4) ** 2 / 4 + math.log(v["SIZE"] / 4000) ** 2 / 4
        return -logs - (v["BIAS"] - 1.3) ** 2 - (v["SIGN"] + 1.5) ** 2 / 4

    files = {"a.py": "RATE = 0.01\nSIZE = 200\nBIAS = 0.0\nSIGN = 2.0\n"}
    run = dgm.evolve(files, None, score, tune=100, seed=seed)
    assert run.best.score > 0.03 * score(files)
    assert values(run.best.files)["SIGN"] < 0


@pytest.mark.parametrize("breaks_with", [lambda: 1 / 0, lambda: 0])
def test_numbers_that_only_break_or_do_nothing_are_soon_left_alone(breaks_with):
    idle = "".join(f"IDLE_{n} = {n}.5\n" for n in range(8))

    def score(files):
        v = values(files)
        return 100 - (v["X"] - 7.3) ** 2 if (v["ROWS"], v["COLUMNS"]) == (4, 6) else breaks_with()

    run = dgm.evolve({"a.py": f"ROWS = 4\nCOLUMNS = 6\n{idle}X = 2.0\n"}, None, score, tune=60)
    late = Counter(re.findall(r"[A-Z]{4,}|X", " ".join(row["title"] for row in rows(run)[31:])))
    assert late["X"] >= 25
    assert late.total() - late["X"] <= 10
    assert run.best.score > 99.9


def test_a_range_is_kept_a_pin_is_obeyed_and_tuning_ends_when_nothing_is_left():
    files = {"a.py": "A = 2  # tune: 1..4\nB = 5  # tune: no\n"}
    run = dgm.evolve(files, None, lambda f: values(f)["A"] * values(f)["B"], tune=50)
    assert run.best.files["a.py"] == files["a.py"].replace("2", "4")
    assert run.status()["tuned"] < 10


@pytest.mark.parametrize("seed", range(3))
def test_numbers_with_ranges_also_move_together(seed):
    files = {"a.py": "".join(f"{name} = 0.1  # tune: 0..1\n" for name in "ABCD")}
    run = dgm.evolve(files, None, lambda f: min(map(values(f).get, "ABCD")), tune=40, seed=seed)
    assert run.best.score > 0.5  # No change of one, two or three of them gains anything.


def test_a_comment_that_cannot_be_read_is_refused():
    with pytest.raises(dgm.InputError, match=r"a\.py, line 1: write `tune: LOW..HIGH`"):
        dgm.evolve({"a.py": "A = 2  # tune: 5\n"}, None, lambda f: 1, tune=5)


def test_pure_noise_is_not_chased():
    files = {"a.py": "A = 2.0\nB = 5.0\n"}
    runs = [dgm.evolve(files, None, lambda f, rng: rng.normal(), tune=40, seed=n) for n in range(6)]
    assert [run.best.id for run in runs] == [0] * 6
    assert {row["parent"] for run in runs for row in rows(run)} == {None, 0}


def test_a_real_gain_is_found_under_noise():
    score = lambda files, rng: rng.normal(-abs(values(files)["A"] - 9), 0.2)
    run = dgm.evolve({"a.py": "A = 2.0\n"}, None, score, tune=30)
    assert abs(values(run.best.files)["A"] - 9) < 1.5
    assert run.status()["gain"]["verdict"] == "gain"


def test_tasks_are_tuned_too():
    trial = lambda files, task, rng: -abs(values(files)["A"] - 9 - int(task) / 20)
    run = dgm.evolve({"a.py": "A = 2.0\n"}, None, tasks=map(str, range(20)), trial=trial, tune=30)
    assert abs(values(run.best.files)["A"] - 9.5) < 1
    assert run.status()["archive"] <= 5


def design(files, rng):
    """Writes another design, of which some are better, but only once they are tuned."""
    return {"a.py": f"KIND = '{rng.integers(10**6)}'\nX = 1.0\n"}


def by_kind(files):
    found = values(files)
    return int(found["KIND"]) / 10**6 - (found["X"] - 2) ** 2


def test_beside_a_mutator_tuning_comes_on_top_reaches_the_winner_and_floods_nothing():
    run = dgm.evolve({"a.py": "KIND = '0'\nX = 1.0\n"}, design, by_kind, attempts=10, tune=60)
    tuned = [row for row in rows(run) if row["mutator"] == "tune"]
    assert (len(rows(run)), len(tuned), run.status()["stopped_by"]) == (71, 60, "attempts")
    history = history_of(run)
    families = Counter(history.lineage.untuned[member] for member in history.archive)
    assert (len(families), max(families.values())) == (11, 1)
    assert len({history.lineage.untuned[row["id"]] for row in tuned}) > 2
    assert abs(values(run.best.files)["X"] - 2) < 0.1
    assert len(history.lineage.attempts.keys() - Scene(history).near_copies) == 11


@pytest.mark.parametrize("window", [None, 3])
def test_a_run_that_is_interrupted_again_and_again_is_the_same(window):
    given = {"attempts": 4, "tune": 16, "window": window}
    files, calls = {"a.py": "KIND = '0'\nX = 1.0\n"}, []

    def interrupted(files):
        calls.append(None)
        if not len(calls) % 4:
            raise KeyboardInterrupt
        return by_kind(files)

    for _ in range(30):
        try:
            run = dgm.evolve(files, design, interrupted, **given, out="run", resume=True)
            break
        except KeyboardInterrupt:
            continue
    assert rows(run) == rows(dgm.evolve(files, design, by_kind, **given, workers=window or 1))


def test_with_no_mutator_the_command_only_tunes_and_the_run_verifies_and_extends():
    said = cli("run", problem(stop={"attempts": 500}), "--tune", 6, "--out", "run")
    assert "finished (stop.tune), 6 attempts" in said.stdout
    cli("resume", "run", "--tune", 12)
    history = [strict_json(line) for line in cli("history", "run", "--json").stdout.splitlines()]
    assert [row["move"] for row in history[1:]] == ["tune"] * 12
    assert max(row["score"] for row in history) > history[0]["score"]
    checks = strict_json(cli("verify", "run", "--json").stdout)["checks"]
    assert [check["passed"] for check in checks] == [True] * 4


def test_a_model_is_told_what_tuning_found_and_its_run_replays(serve):
    replies = [f"state/model.py\n```python\n{MODEL}# {n}\n```\nTitle: idea {n}" for n in range(3)]
    given = {"attempts": 3, "tune": 20}
    run = dgm.run(problem(), model="scripted", base_url=serve(*replies).url, **given, out="run")
    prompts = [call.request["messages"][0]["content"] for call in history_of(run).ledger.calls()]
    assert len(prompts) == 3
    assert re.search(r"It changed [AB] 1(\.0)? → .* the score from -13 to ", str(prompts[-1]))
    assert "Tune " not in str(prompts)
    assert rows(dgm.run("p", settings={"mutator.replay": "run"})) == rows(run)


def test_an_outside_agent_is_asked_only_for_its_own_attempts():
    asked = strict_json(cli("ask", problem(), "-n", 1, "--tune", 4, "--out", "r", "--json").stdout)
    write_files(asked["folder"], {"state/model.py": MODEL.replace("1.0", "2.5")})
    cli("tell", "r", asked["attempt"])
    assert strict_json(cli("ask", "p", "--out", "r", "--json").stdout)["attempt"] is None
    assert [row["move"] for row in rows(dgm.open_run("r"))[2:]] == ["tune"] * 4
