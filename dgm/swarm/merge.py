"""A three-way merge of variants, which no attribute or merge driver can steer."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from archive.tree import File, Tree
from dgm.git import Git, GitError


class Conflict(Exception):
    """The message is the path that both sides changed."""


def merged(git: Git, base: Tree, ours: Tree, theirs: Tree) -> Tree:
    """`ours`, with the change from `base` to `theirs`."""
    change = {
        path: _file(git, path, base.get(path), ours.get(path), file)
        for path, file in base.diff(theirs).items()
        if ours.get(path) != file
    }
    result = ours.apply(change)
    # A file that meets a folder of its name displaces it, or is displaced.
    if displaced := ours.diff(result).keys() - change.keys():
        raise Conflict(min(displaced))
    return result


def _file(
    git: Git, path: str, base: File | None, ours: File | None, theirs: File | None
) -> File | None:
    if ours == base:
        return theirs
    if not (base and ours and theirs) or "link" in (base.kind, ours.kind, theirs.kind):
        raise Conflict(path)
    kind = ours.kind if theirs.kind == base.kind else theirs.kind
    with TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, file in sides.items():
            Path(folder, name).write_bytes(file.data)
        try:
            return File(git.run("merge-file", "-p", *(f"{folder}/{name}" for name in sides)), kind)
        except GitError:
            raise Conflict(path) from None
