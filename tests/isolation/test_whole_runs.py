"""The gate, both forms of scorer and self-rewrite give the same results in each sandbox."""

import pytest

import dgm
from tests.support import evaluate, write_problem

IMPROVER = """
import os
STEP = 1
assert not os.access(__file__, os.W_OK) and "DGM_BRIEF" in os.environ
number = int(open("state/x.txt").read())
open("state/x.txt", "w").write(str(number + STEP))
source = open(__file__).read()
open("state/improver.py", "w").write(source.replace(f"STEP = {STEP}", f"STEP = {STEP * 10}"))
"""
DERBY = """
from context.scale import SCALE

def score():
    print("noise")
    return {"score": str(int(open("built.txt").read()) * SCALE)}
"""


def test_an_improver_shapes_its_grandchildren(tmp_path, sandbox):
    problem = write_problem(
        tmp_path / "p",
        DERBY,
        {"state/improver.py": IMPROVER, "context/scale.py": "SCALE = 2"},
        mutator={"self": "python state/improver.py"},
        gate={"compile": "cp state/x.txt built.txt", "smoke": "test $(cat built.txt) -lt 100"},
    )
    run = dgm.run(problem, attempts=3, strategy="greedy", sandbox=sandbox)
    history = run.attempts()
    assert list(history.score[:3]) == [0, 2, 22]
    assert (history.stage[3], run.status()["sandbox"]) == ("smoke", sandbox)


def test_a_scorer_runs_commands_and_survives_their_timeouts(tmp_path, sandbox):
    scorer = """
    def score(variant):
        variant.run("echo kept > note; sleep 600 &")
        echoed = variant.run("cat note new/text -", input="x" * 300_000, files={"new/text": "a"})
        failed = variant.run("echo oops >&2; exit 3")
        try:
            variant.run("sleep 600", timeout=0.3)
        except variant.Error as error:
            late = str(error)
        return {
            "score": len(echoed.stdout),
            "failed": [failed.status, failed.stderr],
            "late": late,
            "afterwards": variant.run("cat built; cat note").stdout,
        }
    """
    write_problem(tmp_path, scorer, gate={"compile": "echo again > built"})
    assert evaluate(tmp_path, {"sandbox.backend": sandbox}).outcome.metrics == {
        "score": 300_006,
        "failed": [3, "oops\n"],
        "late": "the command timed out after 0.3 s",
        "afterwards": "again\n",
    }


def test_docker_builds_the_image_that_a_problem_names(tmp_path, need_sandbox):
    need_sandbox("docker")
    evaluate(write_problem(tmp_path), {"sandbox.backend": "docker"})
    import docker

    (base, *_) = docker.from_env().images.list("dgm-empty")
    scorer = "import os\ndef score():\n    return {'score': os.environ['FROM_IMAGE']}"
    files = {"Dockerfile": f"FROM {base.tags[0]}\nENV FROM_IMAGE=5"}
    sandbox = {"image": "Dockerfile", "mounts": ["/usr"], "python": "/usr/bin/python3"}
    write_problem(tmp_path, scorer, files, sandbox=sandbox)
    assert evaluate(tmp_path).outcome.score.value == 5
    with pytest.raises(dgm.InputError, match="needs the docker sandbox"):
        evaluate(tmp_path, {"sandbox.backend": "process"})


def test_a_box_has_the_systems_settings_read_only(sandbox):
    smoke = "test -s /etc/os-release && awk 1 state/x.txt"
    problem = write_problem("p", gate={"smoke": f"{smoke} && ! test -w /etc/os-release"})
    assert dgm.run(problem, agent="true", attempts=0, sandbox=sandbox).best.score == 0


def test_a_mount_within_etc_is_shown_too(need_sandbox):
    smoke = "grep -q root /etc/group && grep -q localhost /etc/hosts"
    problem = write_problem("p", gate={"smoke": smoke}, sandbox={"mounts": ["/etc/group"]})
    assert dgm.run(problem, agent="true", attempts=0, sandbox=need_sandbox("bwrap")).best.score == 0
