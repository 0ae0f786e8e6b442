"""The throwaway git repository that an agent finds in its workspace. Git is not started for it."""

from __future__ import annotations

import os
from pathlib import Path

from dulwich import index, objects
from dulwich.object_store import DiskObjectStore

from archive.tree import File, Tree

_MODES = {"file": 0o100644, "executable": 0o100755, "link": 0o120000, "tree": 0o040000}
_CONFIG = """\
[core]
repositoryformatversion = 0
filemode = true
autocrlf = false
[user]
name = agent
email = agent@dgm.invalid
[commit]
gpgsign = false
[gc]
auto = 0
"""
MAX_MESSAGE = 20_000


class Repository:
    """Objects are kept from attempt to attempt in `store`, so that each is written once."""

    def __init__(self, worktree: Path, store: Path) -> None:
        self._git = worktree / ".git"
        self._store = DiskObjectStore.init(store)
        self._ids: dict[tuple[bool, str], objects.ObjectID] = {}
        self._tree = Tree()
        self._index: dict[bytes, index.IndexEntry | index.ConflictedIndexEntry] = {}

    def create(self, tree: Tree) -> None:
        """Make `.git`, with one commit that holds the tree."""
        commit = objects.Commit()
        commit.tree, commit.message = self._add(tree), b"The parent\n"
        commit.author = commit.committer = b"dgm <dgm@dgm.invalid>"
        commit.author_time = commit.commit_time = 0
        commit.author_timezone = commit.commit_timezone = 0
        self._store.add_object(commit)
        files = {
            "HEAD": "ref: refs/heads/main\n",
            "config": _CONFIG,
            "refs/heads/main": f"{commit.id.decode()}\n",
            "objects/info/alternates": f"{self._store.path}\n",
        }
        for name, text in files.items():
            (self._git / name).parent.mkdir(parents=True, exist_ok=True)
            (self._git / name).write_text(text)
        self._write_index(tree)

    def message(self) -> str:
        """That of the agent's last commit, if it made one."""
        path = self._git / "COMMIT_EDITMSG"
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(MAX_MESSAGE).strip()

    def _add(self, entry: File | Tree) -> objects.ObjectID:
        key = isinstance(entry, Tree), entry.hash
        if key not in self._ids:
            made = self._folder(entry) if isinstance(entry, Tree) else _blob(entry)
            self._store.add_object(made)
            self._ids[key] = made.id
        return self._ids[key]

    def _folder(self, tree: Tree) -> objects.ShaFile:
        folder = objects.Tree()
        for name, entry in tree.entries.items():
            folder.add(os.fsencode(name), _MODES[entry.kind], self._add(entry))
        return folder

    def _write_index(self, tree: Tree) -> None:
        """With no times and sizes in it, git looks at the content of each file."""
        for path, file in self._tree.diff(tree).items():
            self._index.pop(os.fsencode(path), None)
            if file:
                entry = index.IndexEntry(0, 0, 0, 0, _MODES[file.kind], 0, 0, 0, self._add(file))
                self._index[os.fsencode(path)] = entry
        self._tree = tree
        written = index.Index(self._git / "index", read=False)
        written.update(self._index)
        written.write()


def _blob(file: File) -> objects.ShaFile:
    return objects.Blob.from_string(file.data)
