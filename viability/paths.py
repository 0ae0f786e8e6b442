"""Compares, walks and copies paths of the host."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path


def within(path: Path, folders: Iterable[Path]) -> bool:
    inner = f"{path}/"
    return any(inner.startswith(f"{folder}/".replace("//", "/")) for folder in folders)


def outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not within(path, kept[-1:]):
            kept.append(path)
    return kept


def entries_of(top: Path) -> Iterator[str]:
    """Itself, and all within it."""
    if os.path.lexists(top):
        yield str(top)
    for folder, folders, files in os.walk(top):
        yield from (os.path.join(folder, name) for name in folders + files)


def copy_for_reading(source: Path, target: Path) -> None:
    """Copy a file or folder, and let everyone read it and nobody write."""
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy(source, target)
    for path in entries_of(target):
        mode = os.lstat(path).st_mode
        if not stat.S_ISLNK(mode):
            os.chmod(path, 0o555 if mode & stat.S_IXUSR else 0o444)
