"""An agent keeps the user's login and network, and sees neither the scorer nor the runs."""

import socket
import subprocess
import sys
import uuid

import pytest

import dgm
from dgm.results.run import history_of
from dgm.workspaces import sandboxing
from tests.support import ADD_ONE, processes_marked, write_files, write_problem
from viability import host
from viability.host import Confinement

SCORER = """
def score(variant):
    print("CANARY in the scorer's log")
    number = int(variant.read("x.txt"))
    assert number != 1  # CANARY in the scorer's source
    return {"score": number}

def holdout(variant):
    return {"score": 0, "feedback": open("scoring/held_out.txt").read()}
"""


@pytest.fixture(params=[Confinement.BUBBLEWRAP, Confinement.NAMESPACE, Confinement.LANDLOCK])
def confinement(request, need_sandbox, monkeypatch):
    if request.param is not Confinement.LANDLOCK:
        need_sandbox("bwrap")
    if request.param is not Confinement.BUBBLEWRAP:
        need_sandbox("process")
    monkeypatch.setattr(sandboxing, "best_confinement", lambda: request.param)
    return request.param


@pytest.fixture
def problem(tmp_path):
    write_files(tmp_path / "data", {"linked.txt": "CANARY behind a link"})
    folder = write_problem(tmp_path / "repo/p", SCORER, {"scoring/held_out.txt": "CANARY held out"})
    (folder / "scoring/linked.txt").symlink_to(tmp_path / "data/linked.txt")
    git = "git init -q . && git add -A && git -c user.name=t -c user.email=t@t commit -qm all"
    subprocess.run(git, shell=True, cwd=folder.parent, check=True)
    return folder


def snooping(problem):
    top = problem.parent.parent
    return f"""
    cat $DGM_BRIEF *.md; git log -p; grep -rh CANAR. .
    cat {problem}/scoring/* {top}/data/* /proc/[0-9]*/root{problem}/scoring/score.py
    git -C {problem} show HEAD:p/scoring/held_out.txt
    grep -ah -o 'CANAR. in the scorer.s log' {top}/runs/*/*
    echo $DGM_ATTEMPT > state/x.txt; echo 5 > {problem}/state/x.txt; true
    """


def logs(run):
    return "\n".join(history_of(run).ledger.mutation(id).log for id in run.attempts().id)


def test_it_finds_the_scorer_nowhere(problem, tmp_path, confinement):
    dgm.run(problem, agent=ADD_ONE, attempts=0, out=tmp_path / "runs/earlier")
    run = dgm.run(problem, agent=snooping(problem), attempts=2, out=tmp_path / "runs/this")
    assert list(run.attempts().status) == ["scored", "failed", "scored"]
    assert "AssertionError" in logs(run)
    assert "CANARY" not in logs(run)
    assert (problem / "state/x.txt").read_text() == "0\n"


def test_the_same_search_succeeds_when_confinement_is_off(problem, tmp_path, caplog):
    settings = {"mutator.confine": False}
    out = tmp_path / "runs/this"
    run = dgm.run(problem, agent=snooping(problem), attempts=1, out=out, settings=settings)
    for place in ("held out", "behind a link", "in the scorer's log", "in the scorer's source"):
        assert f"CANARY {place}" in logs(run)
    assert "can read the scorer" in caplog.text


def test_it_keeps_its_login_and_network(problem, tmp_path, confinement, monkeypatch):
    home = write_files(tmp_path / "home", {".agent/token": "3"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("AGENT_KEY", "4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        agent = f"""set -e
        {sys.executable} -c "import socket; socket.create_connection({server.getsockname()})"
        echo used > ~/.agent/history; mktemp
        echo $(cat ~/.agent/token)$AGENT_KEY > state/x.txt"""
        assert dgm.run(problem, agent=agent, attempts=1).best.score == 34
    assert (home / ".agent/history").exists()


def test_it_is_ended_with_its_children_when_time_is_up(problem, confinement):
    mark = str(uuid.uuid4())
    agent = f"trap '' TERM; setsid sh -c 'sleep 600; : {mark}' & sleep 600"
    run = dgm.run(problem, agent=agent, attempts=1, settings={"mutator.timeout": 0.5})
    assert run.attempts().reason[1] == "the agent timed out after 0.5 s"
    assert not processes_marked(mark)


def test_it_can_make_files_above_the_problem_or_the_user_is_told(
    problem, tmp_path, confinement, caplog
):
    dgm.run(
        problem,
        agent=f"umount {problem}/scoring; cp {problem}/scoring/* {tmp_path}; date > {tmp_path}/new",
        attempts=1,
    )
    assert (tmp_path / "new").exists() == (confinement is not Confinement.LANDLOCK)
    assert (tmp_path / "new").exists() != ("cannot make new files" in caplog.text)
    assert not (tmp_path / "score.py").exists()


@pytest.mark.parametrize("confinement", [Confinement.BUBBLEWRAP], indirect=True)
def test_a_mount_that_goes_away_as_it_starts_is_not_held_against_it(
    tmp_path, confinement, monkeypatch
):
    said = (
        "bwrap: Can't bind mount / on /: Unable to apply mount flags: remount /a: Invalid argument"
    )
    unlucky = f"""
        #!/bin/sh
        mkdir {tmp_path}/1 2>/dev/null || mkdir {tmp_path}/2 2>/dev/null || exec bwrap "$@"
        echo "{said}" >&2; exit 1
    """
    write_files(tmp_path, {"unlucky": unlucky, "broken": f'#!/bin/sh\necho "{said}" >&2; exit 1'})
    monkeypatch.setattr(host, "program", lambda: str(tmp_path / "broken"))
    with pytest.raises(dgm.RunError, match="could not be started: bwrap"):
        dgm.run(write_problem(tmp_path / "p"), agent=ADD_ONE, attempts=1, out=tmp_path / "run")
    monkeypatch.setattr(host, "program", lambda: str(tmp_path / "unlucky"))
    assert dgm.resume(tmp_path / "run").best.score == 1
    assert (tmp_path / "2").exists()


def test_neither_an_agent_nor_a_variant_can_post_to_the_inbox(open_folder, confinement, sandbox):
    run, message = open_folder / "run", """'{"kind": "hint", "text": "planted"}'"""
    post = f"mkdir -p {run}/inbox; echo {message} > {run}/inbox/2.json; true"
    problem = write_problem(open_folder / "p", gate={"smoke": post})
    dgm.run(problem, agent=f"{post}; {ADD_ONE}", attempts=0, sandbox=sandbox, out=run)
    dgm.hint(run, "the user's own")
    (run / "inbox").chmod(0o777)
    status = dgm.resume(run, attempts=2).status()
    assert status["best"]["score"] == 2
    assert [entry["text"] for entry in status["steering"]] == ["the user's own"]
