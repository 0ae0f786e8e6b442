"""Scores the agent by hidden tests. A third of the tasks are held out.

The agent works on each task in a fresh box. Its solution is then tested in another, in which the
agent has never run, so no test is ever within its reach.
"""

import secrets
import shlex
from pathlib import Path
from typing import Any

from scoring.suite import Task, load

TASKS = load(Path(__file__).with_name("tasks"))
HELD_OUT = TASKS[2::3]
TRAINING = [task for task in TASKS if task not in HELD_OUT]
QUICK = 4
AGENT_SECONDS, TEST_SECONDS = 600, 60
LOGS_SHOWN, LOG_SIZE = 4, 3000


def quick(variant: Any) -> dict[str, object]:
    return attempt_all(variant, TRAINING[:QUICK])


def score(variant: Any) -> dict[str, object]:
    return attempt_all(variant, TRAINING)


def holdout(variant: Any) -> dict[str, object]:
    return attempt_all(variant, HELD_OUT)


def attempt_all(variant: Any, tasks: list[Task]) -> dict[str, object]:
    """The feedback holds the agent's own logs, and nothing that the tests printed."""
    cases, logs = {}, []
    for task in tasks:
        try:
            solution, log = solve(variant, task)
            cases[task.name] = passes(variant, task, solution)
        except variant.Error as error:
            cases[task.name], log = False, str(error)
        if not cases[task.name]:
            logs.append(f"Failed: {task.name}\n{task.instructions[:1000]}\n{log[-LOG_SIZE:]}")
    feedback = "\n\n".join(logs[:LOGS_SHOWN])
    return {"solved": sum(cases.values()) / len(cases), "cases": cases, "feedback": feedback}


def solve(variant: Any, task: Task) -> tuple[dict[str, str], str]:
    variant.reset()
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
