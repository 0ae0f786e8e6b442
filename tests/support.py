"""What many tests need: problem folders, the command line, and skipping for a missing part."""

import json
import os
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil
import pytest
import yaml

from archive.records import Purpose
from dgm.engine.jobs import TrialJob
from dgm.execution.local import local_runner
from dgm.problems import load_problem
from dgm.results.run import history_of

DGM = [sys.executable, "-m", "dgm"]

READ_NUMBER = """
def score(variant):
    return {"score": float(variant.read("x.txt"))}
"""
ADD_ONE = "echo $(( $(cat state/x.txt) + 1 )) > state/x.txt"
RANDOM_STEP = "echo $(( $(cat state/x.txt) + DGM_SEED % 9 - 4 )) > state/x.txt"


def missing(reason):
    """Skip a test that needs what this machine lacks. In CI nothing may be lacking."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must not skip this test: {reason}")
    pytest.skip(reason)


def write_files(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        if text.lstrip().startswith("#!"):
            path.chmod(0o755)
    return Path(folder)


def extract(archive):
    """Into the current folder. Python before 3.11.4 has no `filter` argument for that."""
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)
        opened.extractall()


def write_problem(folder, scorer=READ_NUMBER, files=None, **sections):
    """By default, a number in state/x.txt to maximize."""
    settings = {"name": "test", **sections}
    settings["score"] = {"direction": "maximize", **sections.get("score", {})}
    given = {"problem.yaml": yaml.safe_dump(settings), "scoring/score.py": scorer}
    return write_files(folder, {**given, "state/x.txt": "0\n", **(files or {})})


def evaluate(folder, settings=None):
    """The verdict of the gate and the scorer on a problem's seed."""
    problem = load_problem(folder, settings)
    seed = problem.seed()
    with local_runner(problem) as runner:
        return runner.evaluate(TrialJob(0, seed, seed, Purpose.SEARCH, 0, 7))


def cli(*arguments, status=0, **options):
    done = subprocess.run([*DGM, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback (most recent call last)" not in done.stderr
    return done


def start(*arguments, **options):
    return subprocess.Popen(
        [*DGM, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def rows(run):
    """The history as `dgm history --json` gives it."""
    return list(history_of(run).rows())


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def processes_marked(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(mark in word for word in process.cmdline()):
                found.append(process)
    return found
