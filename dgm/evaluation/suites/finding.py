"""Finds the tasks at a path, and tells their formats apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from dgm.errors import InputError
from dgm.evaluation.suites import exercism, harbor, programs, records, swebench, tables
from dgm.evaluation.suites.languages import LANGUAGES
from dgm.evaluation.suites.task import Task, Unusable

MAX_DEPTH = 12

_FOLDERS: dict[str, Callable[[str, Path], Task]] = {
    "task.toml": harbor.read,
    "instruction.md": harbor.read,
    ".meta/config.json": exercism.read,
    "task.json": programs.read_folder,
}
"""Readers, by a file that marks a folder as one task."""
_LIBRARIES = {language.libraries for language in LANGUAGES}


def tasks_at(path: Path) -> list[Task]:
    tasks = list(_within(path, path) if path.is_dir() else _in_file(path))
    if not tasks:
        raise InputError(
            f"{path} holds no tasks. A suite is Harbor task folders, Exercism exercises, SWE-bench "
            "instances, HumanEval lines, or a CSV or JSONL table with `input` and `answer`."
        )
    return tasks


def _within(path: Path, top: Path) -> Iterator[Task]:
    """In a folder, what cannot be read is one task that cannot run, and stops no other."""
    inner = path.relative_to(top)
    name = str(inner) if inner.parts else top.name
    if len(inner.parts) > MAX_DEPTH:
        raise InputError(f"{path} is more than {MAX_DEPTH} folders deep; does a link lead back up?")
    try:
        if not path.is_dir():
            yield from list(_in_file(path)) if records.holds_records(path) else ()
            return
        if marks := [mark for mark in _FOLDERS if (path / mark).is_file()]:
            yield _FOLDERS[marks[0]](name, path)
            return
    except (InputError, OSError, UnicodeError) as error:
        yield Unusable(name, "", str(error))
        return
    for entry in sorted(path.iterdir()):
        if not (entry.name.startswith(".") or entry.name in _LIBRARIES):
            yield from _within(entry, top)


def _in_file(path: Path) -> Iterator[Task]:
    found = list(records.read(path))
    fields = found[0].fields.keys() if found else set[str]()
    if "instance_id" in fields:
        return map(swebench.read, found)
    if "entry_point" in fields:
        return map(programs.read_humaneval, found)
    return tables.read(found)
