"""Benchmarks in their published formats, as a scorer with tasks."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from archive.records import Failure
from dgm.errors import InputError
from dgm.evaluation.suites.finding import tasks_at
from dgm.evaluation.suites.tables import Row
from dgm.evaluation.suites.task import Solver, Task
from dgm.evaluation.variant_box import VariantBox
from dgm.models.model import Model
from dgm.problems.problem import Problem
from dgm.problems.suite import SuitePaths
from dgm.problems.tasks import Tasks
from dgm.text import counted
from viability.faults import Unavailable
from viability.running import Clip

SHOWN_TEXT, SHOWN_LOG = 1500, 4000
"""Bytes of a task's text and of the agent's output in the feedback on a task that it failed."""

log = logging.getLogger("dgm")


class Suite:
    """`tasks` are all that the settings choose, by id, whether they can run or not."""

    def __init__(self, problem: Problem, judge: Model | None = None) -> None:
        self._settings, self._has_own_trial = problem.settings, bool(problem.scorer.module)
        chosen, paths = self._settings.suite, SuitePaths.of(self._settings, problem.folder).given
        found, *second = (
            [task for task in tasks_at(path) if _is_chosen(task.id, chosen.only)]
            for path in paths.values()
        )
        if not found:
            raise InputError(f"suite.only leaves no task of {paths['suite.path']}")
        if isinstance(share := chosen.holdout, float):
            search = [task for task in found if not task.is_held_out(share)]
            held_out = [task for task in found if task.is_held_out(share)]
        else:
            search, held_out = found, _set_apart(second[0], found)
        # It refuses ids that clash, which the dictionary below would hide.
        Tasks.of([task.id for task in found], [task.id for task in held_out] if second else [])
        self.held_out = {task.id for task in held_out}
        self.tasks: dict[str, Task] = {
            task.id: replace(task, judge=judge) if isinstance(task, Row) else task
            for task in sorted(search + held_out, key=lambda task: task.id)
        }

    def obstacle(self, task: Task) -> str | None:
        if self._has_own_trial:
            return None if isinstance(task, Row) else "a `trial` of your own needs a table"
        return task.obstacle(self._settings)

    def prepared(self, task: Task, variant: VariantBox) -> str | None:
        """As `obstacle`, after getting what the task needs."""
        if obstacle := self.obstacle(task):
            return obstacle
        try:
            task.prepare(variant)
        except Unavailable as reason:
            return str(reason)
        return None

    def ready(self, variant: VariantBox) -> Tasks:
        """Those that can run. The others are named now, before any money is spent."""
        by_obstacle: dict[str | None, list[str]] = defaultdict(list)
        for id_, task in self.tasks.items():
            by_obstacle[self.prepared(task, variant)].append(id_)
        usable = by_obstacle.pop(None, [])
        causes = [f"{', '.join(ids)}: {cause}" for cause, ids in by_obstacle.items()]
        if not usable:
            raise InputError("\n  ".join(["no task of the suite can run:", *causes]))
        if causes:
            left_out = counted(len(self.tasks) - len(usable), "task")
            log.warning("\n  ".join([f"Leaving out {left_out} that cannot run:", *causes]))
        search = [id_ for id_ in usable if id_ not in self.held_out]
        if not search:
            raise InputError("every task that can run is held out; lower suite.holdout")
        if self._settings.suite.holdout and len(search) == len(usable):
            log.warning("No task is held out; add tasks, or raise suite.holdout.")
        return Tasks.of(search, [id_ for id_ in usable if id_ in self.held_out])

    def row(self, id_: str) -> dict[str, Any]:
        """For the user's own `trial`."""
        task = self.tasks[id_]
        return {**(task.cells if isinstance(task, Row) else {}), "id": id_}

    def trial(self, variant: VariantBox, id_: str) -> dict[str, Any] | Failure:
        """What the agent left is graded however it ended. Feedback holds its own words alone."""
        task, name = self.tasks[id_], self._settings.score.name
        graded = task.trial(variant, Solver.AGENT)
        if isinstance(graded, Failure):
            return graded
        result, agent = {**graded.metrics, name: graded.score}, graded.agent
        if graded.score >= 1 or not agent:
            return result
        said = (
            f"Not solved: {_clipped(task.text, SHOWN_TEXT)}\n"
            f"The agent {'ended' if agent.ok else agent.cause}. It printed:\n"
            f"{_clipped(agent.output, SHOWN_LOG) or '(nothing)'}"
        )
        if agent.status and not (agent.breach or graded.score):
            return Failure("score", variant.advised(said))
        return {**result, "feedback": said}


def _is_chosen(id_: str, only: tuple[str, ...]) -> bool:
    def matches(patterns: list[str]) -> bool:
        return id_ in patterns or any(fnmatchcase(id_, p) for p in patterns if "*" in p or "?" in p)

    listed = [entry for entry in only if not entry.startswith("!")]
    return matches(listed or ["*"]) and not matches([e[1:] for e in only if e.startswith("!")])


def _set_apart(held_out: list[Task], search: list[Task]) -> list[Task]:
    """Two files may each number their tasks from 1. The same task in both is left to clash."""
    texts = {task.id: task.text for task in search}
    return [
        task
        if texts.get(task.id, task.text) == task.text
        else replace(task, id=f"held-out/{task.id}")
        for task in held_out
    ]


def _clipped(text: str, size: int) -> str:
    (clip := Clip(size)).add(text.strip().encode(errors="replace"))
    return str(clip)
