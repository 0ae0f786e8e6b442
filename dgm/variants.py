"""Variants as users meet them: text by path."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from archive.tree import File, Tree

Files = dict[str, str]


@dataclass(frozen=True)
class Variant:
    """One attempt's content. `score` and `holdout` are None where it has none."""

    id: int
    score: float | None
    holdout: float | None
    _tree: Tree = field(repr=False, compare=False)

    @property
    def files(self) -> Files:
        """Text by path under `state/`. Bytes that are not UTF-8 appear as surrogate escapes."""
        return files_of(self._tree)


def files_of(tree: Tree) -> Files:
    return {path: file.text for path, file in tree.files()}


def tree_of(files: object) -> Tree:
    """The tree for a dict of text by path. Raises ValueError for anything else."""
    if not isinstance(files, Mapping):
        raise ValueError(f"expected a dict of text by path, not {type(files).__name__}")
    for path, text in files.items():
        if not isinstance(path, str) or "\0" in path or {"", ".", ".."} & set(path.split("/")):
            raise ValueError(f"{path!r} is not a plain relative path")
        if not isinstance(text, str):
            raise ValueError(f"{path} must be text, not {type(text).__name__}")
        if "/" in path and any(path[:at] in files for at, c in enumerate(path) if c == "/"):
            raise ValueError(f"{path} lies inside another file")
    return Tree.of({p: File(text.encode(errors="surrogateescape")) for p, text in files.items()})
