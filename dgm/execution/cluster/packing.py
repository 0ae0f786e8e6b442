"""Packs a problem and its jobs for machines that share no files with the driver."""

from __future__ import annotations

import copyreg
import io
import pickle
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from archive.tree import File, Tree
from dgm.errors import InputError
from dgm.problems.checkout import Checkout, Unreadable
from dgm.problems.problem import Problem
from viability.checks import Scope

LIMIT = Scope(bool, max_files=200_000, max_size=1 << 30)


@dataclass(frozen=True)
class PackedProblem:
    """The problem's folder with the run's seed in it. Each worker receives it once."""

    tree: Tree

    @classmethod
    def of(cls, problem: Problem, seed: Tree) -> PackedProblem:
        """Pack a problem, leaving out installed packages and dot files, which may hold keys."""
        plain = {n: p for n, p in problem.extras.items() if n == ".gitignore" or n[0] != "."}
        named = {problem.path.name: problem.path} if problem.path.is_file() else {}
        entries = {**plain, **named, **problem.context, **problem.scorer.sources}
        files = {path: file for item in entries.items() for path, file in _files(*item)}
        files |= problem.stand_ins
        return cls(Tree({**problem.placed_for_trial(seed).apply(files).entries}))

    def dumps(self, value: object) -> bytes:
        """Pickle a value, with a hash in place of each file or folder that `tree` holds."""
        pickler = pickle.Pickler(buffer := io.BytesIO())
        ours = {File: self._reduced, Tree: self._reduced}
        pickler.dispatch_table = {**copyreg.dispatch_table, **ours}
        pickler.dump(value)
        return buffer.getvalue()

    def loads(self, data: bytes) -> Any:
        return _Unpickler(data, self._index).load()

    def _reduced(self, entry: File | Tree) -> tuple[Any, tuple[Any, ...]]:
        if (key := (entry.kind, entry.hash)) in self._index:
            return _packed_entry, (key,)
        if isinstance(entry, Tree):
            return Tree, (entry.entries, entry.inherited)
        return File, (entry.data, entry.kind)

    @cached_property
    def _index(self) -> Mapping[tuple[str, str], File | Tree]:
        entries: list[File | Tree] = [self.tree]
        for entry in entries:
            entries += entry.entries.values() if isinstance(entry, Tree) else ()
        return {(entry.kind, entry.hash): entry for entry in entries}


def _packed_entry(key: tuple[str, str]) -> File | Tree:
    raise LookupError("only the packed problem can load what refers to it")


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, known: Mapping[tuple[str, str], File | Tree]) -> None:
        super().__init__(io.BytesIO(data))
        self._known = known

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._known.__getitem__ if found is _packed_entry else found


def _files(name: str, path: Path) -> Iterator[tuple[str, File]]:
    try:
        if path.is_dir():
            yield from Checkout(path).read(LIMIT.excess).files(f"{name}/")
        elif reason := LIMIT.excess(1, path.stat().st_size):
            raise Unreadable(reason)
        else:
            is_executable = path.stat().st_mode & stat.S_IXUSR
            yield name, File(path.read_bytes(), "executable" if is_executable else "file")
    except Unreadable as reason:
        raise InputError(
            f"{path} cannot be sent to workers: it {str(reason).partition(' (')[0]}. "
            "Put large data on each worker, and list it in sandbox.mounts."
        ) from None
