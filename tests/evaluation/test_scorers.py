import math

import numpy as np
import pytest

import dgm
from archive.records import Failure
from dgm.problems.results import read_result
from tests.support import evaluate, rows, write_problem


@pytest.mark.parametrize(
    "value", [math.nan, -math.inf, "nan", "high", None, True, [1], 10**400, 1j, np.ones(2)]
)
def test_a_score_is_one_finite_number(value):
    assert "one finite number" in read_result({"score": value}, "score").reason


def test_side_metrics_become_strict_json():
    said = {"score": np.float32(2), "a": math.nan, "b": [np.int8(1), math.inf], "cases": [True, 0]}
    result = read_result(said, "score")
    assert result.metrics == {"score": 2, "a": None, "b": [1, None]}
    assert result.cases == {"0": 1, "1": 0}


@pytest.mark.parametrize(
    ("solution", "reason"),
    [
        ("import os; os._exit(0)", "gave no result"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os.kill(os.getpid(), 9)", "SIGKILL"),
        ("x = 1 / 0", "ZeroDivisionError: division by zero\n  state/solution.py, line 1"),
        ("x = float('-inf')", "one finite number"),
    ],
)
def test_a_variant_that_ends_the_shared_scorer_only_fails(tmp_path, solution, reason):
    scorer = "def score():\n    from state.solution import x  # SECRET\n    return {'score': x}"
    verdict = evaluate(write_problem(tmp_path, scorer, {"state/solution.py": solution}))
    assert isinstance(verdict.outcome, Failure)
    assert reason in verdict.outcome.reason
    assert "SECRET" not in verdict.outcome.reason


def test_a_shared_scorer_reads_the_files_beside_it_and_no_dot_file(tmp_path):
    scorer = """
    import os, pathlib, helper
    def score(verbose=False):
        beside = pathlib.Path(__file__).with_name("n.txt").read_text()
        total = helper.N + int(beside) + int(open("data/n").read())
        return {"score": total, "env": os.path.exists(".env")}
    """
    files = {"scoring/helper.py": "N = 1", "scoring/n.txt": "20", "data/n": "300", ".env": "KEY=1"}
    result = evaluate(write_problem(tmp_path, scorer, files)).outcome
    assert result.metrics == {"score": 321, "env": False}


def test_calls_carry_json_both_ways(tmp_path):
    scorer = """
    import numpy as np
    def score(variant):
        return {
            "score": variant.seed,
            "one": variant.call("lib.m.f", np.arange(2), b="é"),
            "many": variant.map("lib.m.f", [(1, 2), [3]]),
        }
    """
    module = "import numpy as np\ndef f(a, b=None):\n    print('noise')\n    return np.array(a), b"
    result = evaluate(write_problem(tmp_path, scorer, {"state/lib/m.py": module})).outcome
    assert result.metrics == {"score": 7, "one": [[0, 1], "é"], "many": [[1, 2], [[3], None]]}


def test_a_cheap_stage_decides_and_its_score_never_beats_a_later_one(tmp_path):
    scorer = """
    def quick(variant):
        return {"score": 100 * int(variant.read("x.txt")), "quick": True}

    def score(variant):
        return {"score": int(variant.read("x.txt")), "full": True}

    def holdout(variant):
        return -int(variant.read("x.txt"))
    """
    stages = [{"function": "quick", "threshold": 200}]
    problem = write_problem(tmp_path / "p", scorer, score={"stages": stages})
    agent = "echo $(( 4 - DGM_ATTEMPT )) > state/x.txt"
    run = dgm.run(problem, agent=agent, attempts=3, settings={"stop.target": 50})
    scores = [(row["score"], row["score_stage"], "full" in row["metrics"]) for row in rows(run)]
    assert scores == [(0, 1, False), (3, 2, True), (2, 2, True), (100, 1, False)]
    assert (run.best.id, run.best.holdout) == (1, -3)
