"""The small working problem that `dgm init` writes."""

from __future__ import annotations

import json
from pathlib import Path
from string import Template

from archive.records import Direction
from archive.tree import File, Tree
from dgm.errors import InputError
from dgm.examples import EXAMPLES
from dgm.problems.checkout import LITTER, Checkout
from dgm.settings.schema import Settings

SOURCE = Path(__file__).with_name("starter_files")


def write_starter(folder: Path, direction: str) -> list[str]:
    """Return the paths written. Nothing that is there is touched."""
    name = folder.resolve().name
    chosen = Settings.parse({"name": name, "score": {"direction": direction}}).score.direction
    files = Checkout(SOURCE).read(lambda count, size: None).texts()
    quoted = json.dumps(name, ensure_ascii=False)
    files["problem.yaml"] = Template(files["problem.yaml"]).substitute(
        name=quoted, direction=chosen
    )
    if chosen is Direction.MAXIMIZE:
        files["scoring/score.py"] = files["scoring/score.py"].replace('"score": ', '"score": -')
    return write_problem(folder, Tree().rewritten(files))


def copy_example(folder: Path, name: str) -> list[str]:
    """As `write_starter`, with the files of a bundled example."""
    return write_problem(folder, Checkout(example(name)).read(lambda count, size: None))


def example(name: str) -> Path:
    if name.lower() not in EXAMPLES:
        raise InputError(f"there is no example {name!r}; use {', '.join(EXAMPLES)}")
    return EXAMPLES[name.lower()]


def write_problem(folder: Path, tree: Tree) -> list[str]:
    if folder.exists() and not (
        folder.is_dir() and all(p.name in LITTER for p in folder.iterdir())
    ):
        raise InputError(f"{folder} already exists and is not empty; name a new folder")
    tree = tree.apply({".gitignore": File(b".dgm/\n.venv/\n__pycache__/\n")})
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}") from error
    Checkout(folder).write(tree)
    return sorted(path for path, _ in tree.files())
