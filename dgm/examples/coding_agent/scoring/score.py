"""Scores the agent by hidden tests. A third of the tasks are held out.

The agent works on each task in a fresh box. Its solution is then tested in another, in which the
agent has never run, so no test is ever within its reach.
"""

import secrets
import shlex
from pathlib import Path
from typing import Any

from scoring.suite import Task, load

TASKS = {task.name: task for task in load(Path(__file__).with_name("tasks"))}
AGENT_SECONDS, TEST_SECONDS = 600, 60
LOG_SIZE = 3000


def tasks() -> list[str]:
    return [name for place, name in enumerate(TASKS) if place % 3 != 2]


def holdout_tasks() -> list[str]:
    return list(TASKS)[2::3]


def trial(variant: Any, name: str) -> dict[str, object]:
    """The feedback holds the agent's own log, and nothing that the tests printed."""
    task = TASKS[name]
    solution, log = solve(variant, task)
    if passes(variant, task, solution):
        return {"solved": True}
    return {"solved": False, "feedback": f"Failed: {task.instructions[:1000]}\n{log[-LOG_SIZE:]}"}


def solve(variant: Any, task: Task) -> tuple[dict[str, str], str]:
    command = "python state/agent.py task 2>&1"
    log = variant.run(command, task.instructions, within_task(task.starter), AGENT_SECONDS).stdout
    read = {
        name: variant.run(f"cat task/{shlex.quote(name)}", timeout=10) for name in task.solution
    }
    return {name: done.stdout for name, done in read.items()}, log


def passes(variant: Any, task: Task, solution: dict[str, str]) -> bool:
    variant.reset()
    files = within_task({**task.starter, **solution, **task.hidden})
    if task.command:
        return bool(variant.run(f"cd task && {task.command}", "", files, TEST_SECONDS).status == 0)
    # A solution that exits early, with whatever status, does not print the word.
    word = secrets.token_hex(8)
    program = f"exec(open('solution.py').read())\n{task.checks}\nprint({word!r})\n"
    return word in variant.run("cd task && python -", program, files, TEST_SECONDS).stdout


def within_task(files: dict[str, str]) -> dict[str, str]:
    return {f"task/{name}": text for name, text in files.items()}
