"""A scorer's tasks, as it lists them."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

from dgm.errors import InputError

MAX_TASKS, MAX_ID = 100_000, 500


@dataclass(frozen=True)
class Tasks:
    """Each by its id, just as it was given."""

    search: Mapping[str, object]
    holdout: Mapping[str, object]

    @classmethod
    def of(cls, search: object, holdout: object) -> Tasks:
        tasks = cls(_by_id("tasks", search), _by_id("holdout_tasks", holdout))
        if not tasks.search:
            raise InputError("tasks is empty; give at least one task")
        if both := tasks.search.keys() & tasks.holdout.keys():
            raise InputError(f"the task {min(both)!r} is held out and searched on; keep it in one")
        return tasks

    @property
    def ids(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Sorted, so that the order in which a folder was listed changes no run."""
        return tuple(sorted(self.search)), tuple(sorted(self.holdout))

    def __getitem__(self, id_: str) -> object:
        return self.search[id_] if id_ in self.search else self.holdout[id_]


def _by_id(name: str, given: object) -> dict[str, object]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list of tasks, not {reprlib.repr(given)}")
    tasks: dict[str, object] = {}
    for task in islice(given, MAX_TASKS + 1):
        id_ = task.get("id") if isinstance(task, Mapping) else task
        if isinstance(id_, int) and not isinstance(id_, bool):
            id_ = str(id_)
        if not (isinstance(id_, str) and 0 < len(id_) <= MAX_ID and id_.isprintable()):
            raise InputError(
                f"{name}: a task must be one line of up to {MAX_ID} characters, or a dict with "
                f"that as its `id`, and not {reprlib.repr(task)}"
            )
        if id_ in tasks:
            raise InputError(f"{name}: two tasks have the id {id_!r}; give each its own")
        tasks[id_] = task
    if len(tasks) > MAX_TASKS:
        raise InputError(f"{name} holds more than the limit of {MAX_TASKS:,} tasks")
    return tasks
