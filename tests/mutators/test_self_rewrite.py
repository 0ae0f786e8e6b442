import pytest

import dgm
from tests.support import rows, write_problem

IMPROVER = """
step=1
echo $(( $(cat state/x.txt) + step )) > state/x.txt
sed -i "s/^step=.*/step=$(( step * 10 ))/" state/improver.sh
echo "added $step"
"""


def problem(folder, improver=IMPROVER, command="sh state/improver.sh"):
    return write_problem(
        folder / "p", files={"state/improver.sh": improver}, mutator={"self": command}
    )


def test_a_change_to_the_improver_changes_how_the_next_child_is_made(tmp_path):
    run = dgm.run(problem(tmp_path), attempts=3, strategy="greedy")
    assert [row["score"] for row in rows(run)] == [0, 1, 11, 111]
    assert rows(run)[3]["title"] == "added 100"


def test_a_frozen_improver_ignores_those_changes(tmp_path):
    run = dgm.run(
        problem(tmp_path), attempts=3, strategy="greedy", settings={"mutator.frozen": True}
    )
    assert [row["score"] for row in rows(run)] == [0, 1, 2, 3]


def test_freezing_is_refused_where_it_would_do_nothing(tmp_path):
    folder = problem(tmp_path, command="cd state && sh improver.sh")
    with pytest.raises(dgm.InputError, match="DGM_SELF"):
        dgm.run(folder, attempts=1, settings={"mutator.frozen": True})


@pytest.mark.parametrize(
    ("heir", "reason"),
    [("exit 3", "status 3"), ("true", "changed nothing"), ("echo { > state/a.json", "a.json")],
)
def test_a_child_that_cannot_make_a_child_is_rejected(tmp_path, heir, reason):
    folder = problem(tmp_path, f"echo 99 > state/x.txt; echo '{heir}' > state/improver.sh")
    run = dgm.run(folder, attempts=1)
    assert (rows(run)[1]["stage"], run.best.id) == ("reproduce", 0)
    assert reason in rows(run)[1]["reason"]
    assert dgm.run(folder, attempts=1, settings={"gate.reproduce": False}).best.score == 99


@pytest.mark.parametrize("said", ["echo Title: up; echo done", "echo down; echo up"])
def test_an_improver_labels_its_lines_as_an_agent_does(tmp_path, said):
    improver = f"echo 1 > state/x.txt; {said}; echo Supersedes: 0; echo Lesson: climb"
    settings = {"gate.reproduce": False}
    _, row = rows(dgm.run(problem(tmp_path, improver), attempts=1, settings=settings))
    assert (row["title"], row["lesson"]) == ("up (supersedes 0)", "climb")
