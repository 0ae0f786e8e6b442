"""A folder that holds a tree. Writing and reading both cost only what changed."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from archive.tree import File, Tree
from viability.checks import MAX_DEPTH
from viability.scratch import remove

LITTER = frozenset({"__pycache__", ".DS_Store", ".git"})
"""Names that are never part of a variant."""

_Stamp = tuple[int, ...]


class Unreadable(Exception):
    """The folder cannot be a variant. The message follows a subject such as "the child"."""


class Checkout:
    """No link is ever followed, so what a command leaves here cannot lead dgm elsewhere."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tree = Tree()
        self._stamps: dict[str, _Stamp | None] = {}
        self._leftovers: list[str] = []

    def write(self, tree: Tree) -> None:
        """Make the folder hold this tree alone. Read it first if a command has worked in it."""
        self.folder.mkdir(exist_ok=True)
        for path in self._leftovers:
            self._delete(path)
        self._leftovers = []
        change = self.tree.diff(tree)
        for path in change.keys() & self._stamps.keys():
            del self._stamps[path]
            self._delete(path)
        # An edit in the same clock tick as this write must still change the file's stamp.
        earlier = time.time() - 2
        for path, file in change.items():
            if file:
                self._stamps[path] = _create(f"{self.folder}/{path}", file, earlier)
        for name, entry in tree.entries.items():
            if isinstance(entry, Tree):
                (self.folder / name).mkdir(exist_ok=True)
        self.tree = tree

    def read(
        self,
        excess: Callable[[int, int], str | None],
        is_ignored: Callable[[str], bool] = lambda path: False,
    ) -> Tree:
        """The folder as it is now.

        `excess` is asked about the count and size of files before any is opened, and `is_ignored`
        about each new path, which for a folder ends in a slash.
        """
        try:
            found, size = {}, 0
            for path, facts in self._walk("", is_ignored):
                found[path] = facts
                size += facts.st_size
                if reason := excess(len(found), size):
                    raise Unreadable(reason)
            change: dict[str, File | None] = dict.fromkeys(self._stamps.keys() - found.keys())
            for path in change:
                del self._stamps[path]
            for path, facts in found.items():
                if self._stamps.get(path) != _stamp(facts):
                    change[path] = _load(f"{self.folder}/{path}", facts, path)
                    self._stamps[path] = None
        except (PermissionError, NotADirectoryError) as error:
            name = os.path.relpath(error.filename, self.folder)
            raise Unreadable(f"holds {name}, which cannot be read") from error
        self.tree = self.tree.apply(change)
        return self.tree

    def _walk(
        self, prefix: str, is_ignored: Callable[[str], bool]
    ) -> Iterator[tuple[str, os.stat_result]]:
        if prefix.count("/") > MAX_DEPTH or len(os.fsencode(prefix)) > 2048:
            raise Unreadable(f"has folders nested too deeply, at {prefix[:80]}")
        self._leftovers.append(prefix or "/")
        with os.scandir(f"{self.folder}/{prefix}") as entries:
            for entry in entries:
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if path in self._stamps and not is_folder:
                    yield path, entry.stat(follow_symlinks=False)
                elif entry.name in LITTER or (
                    not self.tree.has(path) and is_ignored(path + "/" * is_folder)
                ):
                    self._leftovers.append(path)
                elif is_folder:
                    yield from self._walk(f"{path}/", is_ignored)
                else:
                    yield path, entry.stat(follow_symlinks=False)

    def _delete(self, path: str) -> None:
        """Remove a path and the folders that this empties. One ending in a slash goes if empty."""
        folder, _, name = path.rpartition("/")
        if name:
            target = self.folder / path
            remove(target) if stat.S_ISDIR(target.lstat().st_mode) else target.unlink()
        with suppress(OSError):  # It is not empty.
            while folder:
                os.rmdir(f"{self.folder}/{folder}")
                folder = os.path.dirname(folder)


def _create(path: str, file: File, modified: float) -> _Stamp:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if file.kind == "link":
        os.symlink(file.data, os.fsencode(path))
    else:
        with open(path, "xb") as output:
            output.write(file.data)
            os.fchmod(output.fileno(), 0o755 if file.kind == "executable" else 0o644)
        os.utime(path, (modified, modified))
    return _stamp(os.lstat(path))


def _load(path: str, facts: os.stat_result, name: str) -> File:
    if stat.S_ISLNK(facts.st_mode):
        return File(os.readlink(os.fsencode(path)), "link")
    if not stat.S_ISREG(facts.st_mode):
        raise Unreadable(f"holds {name}, which is not a file, folder or link")
    with open(path, "rb") as file:
        return File(file.read(), "executable" if facts.st_mode & stat.S_IXUSR else "file")


def _stamp(facts: os.stat_result) -> _Stamp:
    return facts.st_ino, facts.st_mode, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
