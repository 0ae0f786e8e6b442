"""A variant's content: an immutable tree of files, named by its hash."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Kind = Literal["file", "executable", "link"]
Files = dict[str, str]
INHERITED = "inherited"
"""This is the kind of the nameless row by which a stored variant refers to what it inherits."""

_compact = json.JSONEncoder(separators=(",", ":")).encode


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class File:
    """A file's bytes, or the target of a symbolic link."""

    data: bytes
    kind: Kind = "file"

    @cached_property
    def hash(self) -> str:
        return digest(self.data)

    @property
    def text(self) -> str:
        """The bytes as UTF-8. Encoding with `surrogateescape` gives any bytes back."""
        return self.data.decode(errors="surrogateescape")


Change = Mapping[str, File | None]
"""New files by path, and None for each path to delete."""


class Tree:
    """A folder. A child shares every unchanged subfolder with its parent, in memory and on disk.

    Attributes:
        inherited: The hash of the folder that a variant finds in $DGM_KEEP, unless that is empty.
            It is part of the variant's own hash, since the same files may then score otherwise.
            Any edit of the tree drops it.
    """

    kind: Literal["tree"] = "tree"

    def __init__(
        self, entries: Mapping[str, File | Tree] | None = None, inherited: str = ""
    ) -> None:
        self.entries: Mapping[str, File | Tree] = dict(sorted((entries or {}).items()))
        self.inherited = inherited

    def inheriting(self, kept: str) -> Tree:
        """Return the same files as a variant that starts from the kept folder with this hash."""
        return self if kept == self.inherited else Tree(self.entries, kept)

    @property
    def bare(self) -> Tree:
        """The same files, with nothing inherited."""
        return self.inheriting("")

    @classmethod
    def of(cls, files: Mapping[str, File]) -> Tree:
        return cls().apply(files)

    @cached_property
    def listing(self) -> bytes:
        """The stored form: a JSON list of [name, kind, hash], sorted by name."""
        rows = [(name, entry.kind, entry.hash) for name, entry in self.entries.items()]
        inherited = [("", INHERITED, self.inherited)] if self.inherited else []
        return _compact([*inherited, *rows]).encode()

    @cached_property
    def hash(self) -> str:
        return digest(self.listing)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """How many files it holds, and how many bytes."""
        parts = [
            e.extent if isinstance(e, Tree) else (1, len(e.data)) for e in self.entries.values()
        ]
        return sum(files for files, _ in parts), sum(size for _, size in parts)

    @cached_property
    def links(self) -> Mapping[str, str]:
        """The target of each link, by path."""
        links = {}
        for name, entry in self.entries.items():
            if isinstance(entry, Tree):
                links.update({f"{name}/{path}": to for path, to in entry.links.items()})
            elif entry.kind == "link":
                links[name] = entry.text
        return links

    def files(self, prefix: str = "") -> Iterator[tuple[str, File]]:
        for name, entry in self.entries.items():
            if isinstance(entry, Tree):
                yield from entry.files(f"{prefix}{name}/")
            else:
                yield prefix + name, entry

    def texts(self) -> Files:
        """Text by path, as users' functions meet a variant. A link's text is its target."""
        return {path: file.text for path, file in self.files()}

    def rewritten(self, texts: object) -> Tree:
        """The tree that has just these texts. Raises ValueError unless they are text by path.

        A file of this tree stays executable, and a link stays a link while its text is unchanged.
        """
        if not isinstance(texts, Mapping):
            raise ValueError(f"expected a dict of text by path, not {type(texts).__name__}")
        files = {}
        for path, text in texts.items():
            if not isinstance(path, str) or "\0" in path or {"", ".", ".."} & set(path.split("/")):
                raise ValueError(f"{path!r} is not a plain relative path")
            if not isinstance(text, str):
                raise ValueError(f"{path} must be text, not {type(text).__name__}")
            if "/" in path and any(path[:at] in texts for at, c in enumerate(path) if c == "/"):
                raise ValueError(f"{path} lies inside another file")
            old, data = self.get(path), text.encode(errors="surrogateescape")
            kind: Kind = "executable" if old and old.kind == "executable" else "file"
            files[path] = old if old and old.data == data else File(data, kind)
        return Tree.of(files) if any("/" in path for path in files) else Tree(files)

    def entry(self, path: str) -> File | Tree | None:
        """The file or folder at a path, which for a folder may end in a slash."""
        name, _, rest = path.partition("/")
        entry = self.entries.get(name) if path else self
        if not rest:
            return entry
        return entry.entry(rest) if isinstance(entry, Tree) else None

    def get(self, path: str) -> File | None:
        entry = self.entry(path)
        return entry if isinstance(entry, File) else None

    def has(self, path: str) -> bool:
        return self.entry(path) is not None

    def apply(self, change: Change) -> Tree:
        """Return this tree with the change made. A folder left empty goes, as in git."""
        entries = dict(self.entries)
        below: dict[str, dict[str, File | None]] = {}
        for path, file in change.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = file
            elif file is None:
                entries.pop(name, None)
            else:
                entries[name] = file
        for name, inner in below.items():
            folder = _as_folder(entries.get(name)).apply(inner)
            if folder.entries:
                entries[name] = folder
            elif isinstance(entries.get(name), Tree):
                del entries[name]
        return Tree(entries)

    def diff(self, target: Tree, prefix: str = "") -> dict[str, File | None]:
        """The change that turns this tree into `target`. Equal subfolders are not entered."""
        change: dict[str, File | None] = {}
        for name in sorted(self.entries.keys() | target.entries.keys()):
            old, new = self.entries.get(name), target.entries.get(name)
            if old is new or (old and new and _are_known_equal(old, new)):
                continue
            if isinstance(new, File):
                change[prefix + name] = new
            elif isinstance(old, File):
                change[prefix + name] = None
            if isinstance(old, Tree) or isinstance(new, Tree):
                change |= _as_folder(old).diff(_as_folder(new), f"{prefix}{name}/")
        return change


def _are_known_equal(old: File | Tree, new: File | Tree) -> bool:
    """Entering a folder costs no more than working out its hash."""
    can_tell = isinstance(old, File) or ("hash" in vars(old) and "hash" in vars(new))
    return old.kind == new.kind and can_tell and old.hash == new.hash


def _as_folder(entry: File | Tree | None) -> Tree:
    return entry if isinstance(entry, Tree) else Tree()
