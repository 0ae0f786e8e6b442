"""Files and folders by hash, in the run's database."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from weakref import WeakValueDictionary

from archive.tree import INHERITED, File, Kind, Tree, digest


class ContentStore:
    """Stores each content once, so a child costs what it changed."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._in_memory: WeakValueDictionary[str, Tree] = WeakValueDictionary()
        self._files: WeakValueDictionary[tuple[str, str], File] = WeakValueDictionary()
        # Keeps the trees in use alive, so that a parent is not loaded again for each child.
        self._recent: deque[Tree] = deque(maxlen=32)

    def put(self, tree: Tree) -> None:
        """Store a tree within the caller's transaction."""
        self.put_kept(tree)
        self._recent.append(tree)

    def get(self, key: str) -> Tree:
        """Load a tree, sharing the files and folders that are already in memory."""
        self._recent.append(self._get(key))
        return self._recent[-1]

    def put_kept(self, tree: Tree) -> None:
        """Store a folder that may be too large to hold on to, within the caller's transaction."""
        if self._has("trees", tree.hash):
            return
        for entry in tree.entries.values():
            if isinstance(entry, Tree):
                self.put_kept(entry)
            elif not self._has("blobs", entry.hash):
                self._insert("blobs", entry.hash, entry.data)
        self._insert("trees", tree.hash, tree.listing)
        self._in_memory[tree.hash] = tree

    def kept(self, key: str) -> Tree:
        """Load a kept folder without holding on to it. An empty key stands for an empty folder."""
        return self._get(key) if key else Tree()

    def _get(self, key: str) -> Tree:
        tree = self._in_memory.get(key)
        if tree is None:
            rows = json.loads(self._read("trees", key))
            entries = {
                name: self._get(child) if kind == "tree" else self._file(child, kind)
                for name, kind, child in rows
                if kind != INHERITED
            }
            inherited = next((child for _, kind, child in rows[:1] if kind == INHERITED), "")
            tree = self._in_memory[key] = Tree(entries, inherited)
        return tree

    def _file(self, key: str, kind: Kind) -> File:
        file = self._files.get((key, kind))
        if file is None:
            file = self._files[key, kind] = File(self._read("blobs", key), kind)
        return file

    def damage(self, roots: set[str]) -> Iterator[str]:
        """Describe each stored object that differs from its hash, and each that is missing."""
        needed = {("trees", key) for key in roots}
        for table in ("trees", "blobs"):
            for key, packed in self._db.execute(f"SELECT hash, data FROM {table}"):
                try:
                    data = zlib.decompress(packed)
                except (zlib.error, TypeError):
                    data = None
                if data is None or digest(data) != key:
                    yield f"the content stored as {key[:12]} does not have that hash"
                elif table == "trees":
                    for _, kind, child in json.loads(data):
                        needed.add(("trees" if kind in ("tree", INHERITED) else "blobs", child))
        for table, key in sorted(needed):
            if not self._has(table, key):
                yield f"the content {key[:12]} is missing"

    def _has(self, table: str, key: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {table} WHERE hash = ?", (key,)).fetchone())

    def _insert(self, table: str, key: str, data: bytes) -> None:
        # Setting up zlib's usual tables takes longer than packing a small file.
        packer = zlib.compressobj(wbits=9, memLevel=1) if len(data) < 512 else zlib.compressobj()
        packed = packer.compress(data) + packer.flush()
        self._db.execute(f"INSERT INTO {table} VALUES (?, ?)", (key, packed))

    def _read(self, table: str, key: str) -> bytes:
        row = self._db.execute(f"SELECT data FROM {table} WHERE hash = ?", (key,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError(f"the content {key[:12]} is missing from the run")
        return zlib.decompress(row[0])
