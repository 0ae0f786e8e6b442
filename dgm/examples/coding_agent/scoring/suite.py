"""Loads programming tasks: HumanEval-style JSON Lines files, and folders of tasks."""

import gzip
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TEST_COMMANDS = {
    ".py": "python -m pytest -q",
    ".go": "go test ./...",
    ".rs": "cargo test --offline -- --include-ignored",
    ".js": "npm test",
    ".java": "sh gradlew test --offline",
    ".cpp": "cmake -DEXERCISM_RUN_ALL_TESTS=1 -S . -B build && cmake --build build",
}
"""For Exercism's exercises, by the suffix of the solution."""


@dataclass(frozen=True)
class Task:
    """The agent gets the instructions and the `starter` files, of which `solution` are kept.

    A folder's tests are `hidden` files and a `command`. A JSON line's are `checks`, in Python.
    """

    name: str
    instructions: str
    starter: dict[str, str]
    solution: list[str]
    hidden: dict[str, str]
    command: str = ""
    checks: str = ""


def load(folder: Path) -> list[Task]:
    """In an order that depends on the names alone, and is not that of the source."""
    tasks = list(_tasks_in(folder, folder))
    if len(tasks) < 3 or len({task.name for task in tasks}) < len(tasks):
        raise ValueError(f"{folder.name}/ must hold three or more tasks, with different names")
    return sorted(tasks, key=lambda task: hashlib.sha256(task.name.encode()).digest())


def _tasks_in(path: Path, top: Path) -> Iterator[Task]:
    if path.name.lower().endswith((".jsonl", ".jsonl.gz")):
        yield from _lines(path)
    elif (path / "task.json").is_file():
        yield _plain_folder(path, str(path.relative_to(top)))
    elif (path / ".meta/config.json").is_file():
        yield _exercise(path, str(path.relative_to(top)))
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            yield from _tasks_in(entry, top)


def _lines(path: Path) -> Iterator[Task]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line) if line.strip() else None
                if row is not None:
                    what = f"Complete the function {row['entry_point']} in solution.py:\n\n"
                    checks = f"{row['test']}\ncheck({row['entry_point']})\n"
                    starter = {"solution.py": row["prompt"]}
                    name = str(row["task_id"])
                    yield Task(name, what + row["prompt"], starter, [*starter], {}, checks=checks)
            except (ValueError, KeyError, TypeError) as error:
                fields = "task_id, prompt, entry_point and test"
                raise ValueError(f"{path.name}, line {number}: expected {fields}") from error


def _plain_folder(path: Path, name: str) -> Task:
    """instructions.md, starter/, tests/, and task.json with the command as `test`."""
    starter, hidden = _files(path / "starter"), _files(path / "tests")
    command = json.loads((path / "task.json").read_bytes())["test"]
    instructions = (path / "instructions.md").read_text("utf-8-sig")
    return Task(name, instructions, starter, [*starter], hidden, command)


def _exercise(path: Path, name: str) -> Task:
    """Exercism's layout, as in Aider's Polyglot set. The model answer in .meta/ is left out."""
    named, files = json.loads((path / ".meta/config.json").read_bytes())["files"], _files(path)
    pages = ("introduction.md", "instructions.md", "instructions.append.md")
    instructions = "\n".join(files.get(f".docs/{page}", "") for page in pages).strip()
    hidden = {file: files[file] for file in named["test"]}
    starter = {f: text for f, text in files.items() if f not in hidden and not f.startswith(".")}
    suffixes = [Path(file).suffix for file in named["solution"]]
    command = next(TEST_COMMANDS[suffix] for suffix in suffixes if suffix in TEST_COMMANDS)
    ask = f"{instructions}\n\nWrite your solution in {', '.join(named['solution'])}."
    return Task(name, ask, starter, named["solution"], hidden, command)


def _files(folder: Path) -> dict[str, str]:
    paths = sorted(filter(Path.is_file, folder.rglob("*")))
    return {
        str(p.relative_to(folder)): p.read_bytes().decode(errors="surrogateescape") for p in paths
    }
