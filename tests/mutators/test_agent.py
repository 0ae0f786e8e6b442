import pytest

import dgm
from dgm.results.run import history_of
from tests.support import ADD_ONE, cli, rows, strict_json, write_files, write_problem

DERBY_FOLDER = {
    "problem.yaml": """
        name: parabola
        description: Find the bottom.
        mutable:
          - state/solution.py
        score:
          name: height
          direction: minimize
          description: Height of the curve
          timeout: 30
          bounded: true
        git:
          base_branch: main
        tags: [toy]
    """,
    "state/solution.py": "x = 9\n",
    "context/problem.py": "def height(x):\n    return x * x\n",
    "scoring/score.py": """
        def score():
            from context.problem import height
            from state.solution import x
            return {"height": height(x)}
    """,
    "agent_instructions.md": "Lower x.",
    ".gitignore": "scoring/\n.derby/\n*.log\n",
    "agent.sh": """
        #!/bin/sh
        set -e
        cat agent_instructions.md leaderboard.md history.md > agent.log
        test -z "$(git status --porcelain)"
        test "$DERBY_PROBLEM $DERBY_DIRECTION $DERBY_METRIC" = "parabola minimize height"
        x=$(( $(cut -c5- state/solution.py) - 1 ))
        echo "x = $x" > state/solution.py
        mkdir state/__pycache__; touch state/__pycache__/a.pyc state/.DS_Store
        git commit -qam "Try $x in round $DERBY_ITERATION against $DERBY_SCORE"
    """,
}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_derby_folder_runs_unchanged(tmp_path):
    problem = write_files(tmp_path / "parabola", DERBY_FOLDER)
    before = snapshot(problem)
    done = cli("run", problem, "-a", "./agent.sh", "-n", 11)
    history = [strict_json(line) for line in cli("history", "--json").stdout.splitlines()]
    assert [row["score"] for row in history[:10]] == [x * x for x in range(9, -1, -1)]
    assert history[2]["title"] == "Try 7 in round 2 against 64.0"
    assert "unknown key 'tags'" in done.stderr
    assert snapshot(problem) == before
    cli("export", "--to", "winner")
    assert snapshot(tmp_path / "winner") == {tmp_path / "winner/solution.py": b"x = 0\n"}


def test_the_brief_holds_the_goal_the_feedback_the_failures_and_the_budget(tmp_path):
    scorer = """
    def score(variant):
        cases = {"easy": 1, "hard": 0}
        return {"score": int(variant.read("x.txt")), "feedback": "case 7 failed", "cases": cases}
    """
    problem = write_problem(tmp_path / "p", scorer, description="Count upwards.")
    agent = "cat $DGM_BRIEF; echo parent $DGM_PARENT_SCORE; echo word$DGM_ATTEMPT > state/x.txt"
    run = dgm.run(problem, agent=agent, attempts=9, settings={"stop.stale": 2})
    brief = history_of(run).ledger.mutation(2).log
    for text in ("Count upwards.", "higher is better", "case 7 failed", "hard: 0\neasy: 1"):
        assert text in brief
    for text in ("failed at score", "word1", "7 are left", "parent 0.0"):
        assert text in brief


def test_a_reused_workspace_holds_nothing_of_the_last_attempt(tmp_path):
    agent = """
    test ! -e .cache && test ! -e state/extra$((DGM_ATTEMPT - 1)) && test ! -e empty || exit 1
    mkdir .cache empty; touch .cache/a state/extra$DGM_ATTEMPT; echo -1 > state/x.txt
    """
    run = dgm.run(write_problem(tmp_path / "p"), agent=agent, attempts=3, strategy="greedy")
    assert [row["score"] for row in rows(run)] == [0, -1, -1, -1]


def test_an_agent_that_changes_nothing_makes_duplicates_and_is_no_crash(tmp_path):
    run = dgm.run(write_problem(tmp_path / "p"), agent="true", attempts=7)
    assert (run.status()["duplicates"], run.status()["state"]) == (7, "finished")


def test_an_agent_that_never_changes_a_file_stops_a_long_run(tmp_path):
    problem, settings = write_problem(tmp_path / "p"), {"stop.crashes": 1}
    with pytest.raises(dgm.RunError, match="changed no file in 4 attempts"):
        dgm.run(problem, agent="true", attempts=50, settings=settings)
    once = f"test $DGM_ATTEMPT != 2 || {ADD_ONE}"
    assert dgm.run(problem, agent=once, attempts=9, settings=settings).status()["attempts"] == 9


def test_an_agent_that_keeps_failing_stops_the_run_with_its_own_words(tmp_path):
    problem = write_problem(tmp_path / "p")
    done = cli("run", problem, "-a", "echo please log in >&2; exit 7", "--max-crashes", 3, status=1)
    assert "3 times in a row" in done.stderr
    assert "please log in" in done.stderr
    status = dgm.open_run().status()
    assert (status["state"], status["attempts"]) == ("failed", 3)
    cli("resume", "-a", ADD_ONE, "--accept-changes", "-n", 5)
    assert dgm.open_run().best.score == 2


def test_a_script_beside_the_user_is_found(tmp_path):
    write_files(tmp_path, {"agent.sh": f"#!/bin/sh\n{ADD_ONE}"})
    cli("run", write_problem(tmp_path / "p"), "-a", "./agent.sh", "-n", 1)
    assert dgm.open_run().best.score == 1


def test_a_function_can_stand_in_for_an_agent(tmp_path):
    add = lambda files, rng: {"x.txt": str(int(files["x.txt"]) + 1)}
    run = dgm.run(write_problem(tmp_path / "p"), mutate=add, attempts=2, out="run")
    assert run.best.files == {"x.txt": "2"}
    with pytest.raises(dgm.InputError, match="passed as an object"):
        dgm.resume("run", attempts=3)
    assert dgm.run(tmp_path / "p", mutate=add, attempts=3, out="run", resume=True).best.score == 3
