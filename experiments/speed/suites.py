"""What a suite costs beyond its tests: python experiments/speed/suites.py

The exercises are made here. A trial's agent writes the solution at once, so what is left is dgm's
two sandboxes and the tests. The bare command and the trial take turns.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from archive.records import Purpose
from dgm.engine.jobs import TrialJob
from dgm.evaluation.suites.languages import LANGUAGES
from dgm.execution.local import local_runner
from dgm.problems import load_problem

TASKS, ROUNDS = 500, 15
EXERCISE = {
    ".meta/config.json": json.dumps({"files": {"solution": ["one.py"], "test": ["one_test.py"]}}),
    ".docs/instructions.md": "Define ONE.",
    "one.py": "ONE = 1",
    "one_test.py": "import one\ndef test_it():\n    assert one.ONE == 1",
}
HARBOR = {
    "task.toml": "[environment]\ncpus = 1",
    "instruction.md": "Do it.",
    "environment/Dockerfile": "FROM scratch",
    "tests/test.sh": "true",
}
PROBLEM = {
    "problem.yaml": "name: a\nsuite: {path: ../exercises, agent: sh state/a.sh, holdout: 0}",
    "state/a.sh": "echo ONE = 1 >$DGM_TASK_DIR/one.py",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def seconds(*argv, **options):
    began = time.perf_counter()
    subprocess.run(argv, check=True, capture_output=True, **options)
    return time.perf_counter() - began


def main(top):
    for name, files in (("exercises", EXERCISE), ("harbor", HARBOR)):
        for number in range(TASKS):
            write(top / name / f"task-{number}", files)
        listed = median(seconds(sys.executable, "-m", "dgm", "tasks", top / name) for _ in range(3))
        print(f"listing {TASKS} tasks, {name}: {listed:.2f} s")
    write(top / "problem", PROBLEM)
    problem, bare, ours = load_problem(top / "problem", {"sandbox.backend": "bwrap"}), [], []
    command, env = ("sh", "-c", LANGUAGES[0].command), {"PYTHON": sys.executable}
    with local_runner(problem) as runner:
        for task in runner.task_ids()[0][:ROUNDS]:
            bare.append(seconds(*command, cwd=top / "exercises/task-0", env=env))
            job = TrialJob(0, problem.seed(), problem.seed(), Purpose.SEARCH, 0, 0, task)
            began = time.perf_counter()
            assert runner.evaluate(job).outcome.score.value == 1
            ours.append(time.perf_counter() - began)
    bare, ours = median(bare), median(ours)
    print(f"bare tests {1000 * bare:.0f} ms, a whole trial {1000 * ours:.0f} ms: {ours / bare:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
