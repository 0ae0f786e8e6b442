"""Signals, pauses and full disks stop or delay a run, and leave no mark on a variant."""

import shutil
import signal
import subprocess
import time
import uuid
from contextlib import suppress

import psutil
import pytest

import dgm
from tests.support import (
    ADD_ONE,
    DGM,
    missing,
    processes_marked,
    rows,
    start,
    wait_until,
    write_problem,
)
from viability.disturbances import PAUSE

CATCHES_ALL = """
import subprocess
def score():
    x = int(open("state/x.txt").read())
    return 0 if x and subprocess.run(["sh", "-c", "sleep 1; : MARK"]).returncode else 1 + x
"""


def in_its_scorer(tmp_path, *flags):
    mark = uuid.uuid4().hex
    problem = write_problem(tmp_path / "p", CATCHES_ALL.replace("MARK", mark))
    driver = start("run", problem, "-a", ADD_ONE, "-n", 1, "--out", "run", *flags)
    return driver, wait_until(lambda: processes_marked(mark))


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.mark.parametrize("name", ["bwrap", "process"])
def test_a_signal_to_the_whole_job_is_no_variants_fault(tmp_path, need_sandbox, name):
    driver, _ = in_its_scorer(tmp_path, "--sandbox", need_sandbox(name))
    send(psutil.Process(driver.pid).children(recursive=True), signal.SIGTERM)
    time.sleep(0.3)
    driver.terminate()
    said = driver.communicate()[0]
    assert driver.returncode == 130, said
    assert [row["score"] for row in rows(dgm.resume("run"))] == [1, 2]


def test_a_job_that_is_suspended_for_longer_than_its_timeouts_goes_on(tmp_path):
    driver, _ = in_its_scorer(tmp_path, "--set", f"score.timeout={PAUSE + 2}")
    job = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    send(job, signal.SIGSTOP)
    time.sleep(PAUSE + 2.5)
    send(job, signal.SIGCONT)
    driver.communicate()
    assert [row["score"] for row in rows(dgm.open_run("run"))] == [1, 2]


def test_a_command_that_is_killed_gets_one_more_try(tmp_path):
    (tries := tmp_path / "log/tries").parent.mkdir()
    agent = f"echo $DGM_ATTEMPT >> {tries}; [ $(wc -l < {tries}) = 2 ] || kill -9 $$; {ADD_ONE}"
    run = dgm.run(write_problem(tmp_path / "p"), agent=agent, attempts=2)
    assert [row["status"] for row in rows(run)] == ["scored", "scored", "failed"]
    assert tries.read_text().split() == ["1", "1", "2", "2"]


@pytest.fixture
def with_small_disk(tmp_path):
    """Runs a script that sees a disk of 3 MiB at `small`."""
    if not shutil.which("bwrap"):
        missing("bubblewrap makes the small disk")
    (small := tmp_path / "small").mkdir()

    def run(script):
        disk = ["--size", str(3 << 20), "--tmpfs", small]
        shell = ["sh", "-c", f'dgm() {{ "$0" -m dgm "$@" 2>&1; echo "exit $?"; }}; {script}']
        command = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", *disk, *shell, DGM[0]]
        return subprocess.run(command, capture_output=True, text=True).stdout

    return run


def test_a_full_temporary_folder_stops_the_run_even_if_it_is_empty_again(tmp_path, with_small_disk):
    smoke = "[ $(cat state/x.txt) = 0 ] || head -c 4000000 /dev/zero > big || { rm big; false; }"
    write_problem("p", gate={"smoke": smoke}, mutator={"command": ADD_ONE})
    said = with_small_disk("TMPDIR=$PWD/small dgm run p -n 1 --out run")
    assert f"the temporary folder {tmp_path}/small is full" in said
    assert said.endswith("exit 1\n")
    assert [row["score"] for row in rows(dgm.resume("run"))] == [0, 1]


def test_a_full_or_read_only_disk_under_the_run_is_one_message(with_small_disk):
    write_problem("p", mutator={"command": f"{ADD_ONE}; head -c 900000 /dev/urandom > state/y"})
    said = with_small_disk(
        "dgm run p -n 9 --out small/run; cp -r small/run run;"
        "mount -o remount,ro,bind small; dgm resume small/run"
    )
    assert said.count("error: cannot write to small/run: ") == said.count("exit 1") == 2, said
    assert "its disk is full" in said
    assert "Traceback" not in said
    assert {row["status"] for row in rows(dgm.resume("run", attempts=4))} == {"scored"}


def test_a_bare_resume_takes_the_run_that_was_started_last(tmp_path):
    make = lambda name: dgm.run(write_problem("p"), agent=ADD_ONE, attempts=0, out=f".dgm/{name}")
    make("z"), make("a")
    (tmp_path / ".dgm/z/run.sqlite").touch()
    assert dgm.resume(attempts=1).path.name == "a"
