"""Applies a reply's edits to a parent: all of them, or none."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from rapidfuzz import fuzz

from archive.tree import File, Tree
from dgm.mutators.fragments import omission
from dgm.mutators.replies import BadReply, Deletion, Listing, Replacement, parse_reply
from dgm.problems.checkout import LITTER
from viability.checks import MAX_DEPTH

_NOT_A_FILE = {"bash", "console", "diff", "output", "sh", "shell"}
"""Languages of blocks that, with no path above them, show a command or its output."""


@dataclass(frozen=True)
class Editor:
    """`prefix` is how the mutable folder is named in prompts, such as `state/`."""

    parent: Tree
    prefix: str
    is_mutable: Callable[[str], bool]

    def apply(self, text: str) -> tuple[Tree, str]:
        """The child and the reply's title. Raises BadReply."""
        paths = [path for path, _ in self.parent.files()]
        mutable = [path for path in paths if self.is_mutable(path)]
        known = dict.fromkeys([*mutable, *paths, *(self.prefix + path for path in paths)])
        reply, child = parse_reply(text, known), self.parent
        listings = [edit for edit in reply.edits if isinstance(edit, Listing)]
        others = [edit for edit in reply.edits if not isinstance(edit, Listing)]
        files = dict(self._whole_files(listings, mutable, guess=not others))
        if not (files or others):
            hint = "; put each file's path on the line above its block" if listings else ""
            raise BadReply(f"the reply holds no edit{hint}")
        for path, new in files.items():
            child = _written(child, path, new)
        for edit in others:
            if isinstance(edit, Deletion):
                child = self._delete(child, edit)
            else:
                child = self._replace(child, edit, mutable)
        return child, reply.title

    def _whole_files(
        self, listings: list[Listing], mutable: list[str], guess: bool
    ) -> Iterator[tuple[str, str]]:
        """Of several blocks for one file, the changed one that is most like it: not an example."""
        candidates: defaultdict[str, list[str]] = defaultdict(list)
        for listing in listings:
            if listing.path:
                candidates[self._resolve(listing.path)].append(listing.text)
            elif guess and (path := _implied(listing, mutable)):
                candidates[path].append(listing.text)
        for path, texts in candidates.items():
            old = _text(self.parent.get(path))
            changed = [text for text in texts if text.strip() != old.strip()] or [old]
            new = max(changed, key=lambda text: fuzz.ratio(old[:20_000], text[:20_000]))
            if reason := omission(path, old, new):
                raise BadReply(
                    f"the block for {path} {reason}; give the whole file, or use SEARCH/REPLACE"
                )
            yield path, new

    def _replace(self, tree: Tree, edit: Replacement, mutable: list[str]) -> Tree:
        if edit.path:
            paths = [self._resolve(edit.path)]
        elif len(mutable) == 1:
            paths = mutable
        else:
            paths = [path for path in mutable if edit.search.strip() in _text(tree.get(path))]
        if len(paths) != 1:
            raise BadReply("a SEARCH/REPLACE block needs its file's path on the line above it")
        if edit.search.strip() and tree.get(paths[0]) is None:
            raise BadReply(f"there is no file {paths[0]} to search in")
        return _written(tree, paths[0], _replaced(_text(tree.get(paths[0])), edit, paths[0]))

    def _delete(self, tree: Tree, edit: Deletion) -> Tree:
        if tree.get(path := self._resolve(edit.path)) is None:
            raise BadReply(f"there is no file {path} to delete")
        return tree.apply({path: None})

    def _resolve(self, given: str) -> str:
        path = given.removeprefix(self.prefix)
        if self.parent.get(given) and not self.parent.get(path):
            path = given
        parts = path.split("/")
        is_plain = not {"", ".", "..", *LITTER} & set(parts) and len(parts) <= MAX_DEPTH
        if not is_plain or any(len(part.encode(errors="replace")) > 255 for part in parts):
            raise BadReply(f"{given} is not a plain path within {self.prefix or 'the project'}")
        is_outside = (
            self.prefix
            and given.startswith(("context/", "scoring/"))
            and not self.parent.has(parts[0])
        )
        if is_outside or not self.is_mutable(path):
            raise BadReply(f"{given} may not be changed")
        return path


def _implied(listing: Listing, mutable: list[str]) -> str | None:
    """The file that a block with no path stands for, if only one is possible or mentioned."""
    words = {
        word.rstrip(".").rpartition("/")[2] for word in re.findall(r"[\w./-]+", listing.lead_in)
    }
    meant = mutable if len(mutable) == 1 else [p for p in mutable if PurePosixPath(p).name in words]
    if len(meant) != 1 or (listing.language in _NOT_A_FILE and not meant[0].endswith("sh")):
        return None
    return meant[0]


def _replaced(text: str, edit: Replacement, path: str) -> str:
    """Whole lines match first, then lines with other indentation, then part of a line."""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
    whole, search = "".join(lines), edit.search
    if not search.strip():
        return whole + edit.replace
    bare = search.strip()
    edges = (
        r"(?<![\w.])" * bool(re.match(r"\w", bare)),
        r"(?![\w.])" * bool(re.search(r"\w$", bare)),
    )
    loose = r"[ \t]*\n\s*".join(
        re.escape(line.strip()) for line in search.split("\n") if line.strip()
    )
    ways: dict[str, Callable[[re.Match[str]], str]] = {
        f"(?m)^{re.escape(search)}": lambda match: edit.replace,
        rf"(?m)^([ \t]*){loose}[ \t]*\n": lambda match: _shifted(edit, match),
        re.escape(bare).join(edges): lambda match: edit.replace.strip(),
    }
    for pattern, fit in ways.items():
        if first := (finder := re.compile(pattern)).search(whole):
            if finder.search(whole, first.start() + 1):
                raise BadReply(f"this SEARCH text is in {path} more than once:\n{search[:500]}")
            new = whole[: first.start()] + fit(first) + whole[first.end() :]
            return new if text.endswith("\n") else new.removesuffix("\n")
    raise BadReply(f"this SEARCH text is not in {path}; copy it exactly:\n{search[:500]}")


def _shifted(edit: Replacement, match: re.Match[str]) -> str:
    """The replacement, indented as the file is and not as the SEARCH text was."""
    theirs, ours = (
        [line for line in text.split("\n") if line.strip()] for text in (edit.search, match[0])
    )
    margins = {_margin(given): _margin(real) for given, real in zip(theirs, ours, strict=True)}

    def shift(line: str) -> str:
        nearest = max(
            (margin for margin in margins if line.startswith(margin)), key=len, default=None
        )
        if nearest is None:
            return (
                line[max(0, len(_margin(theirs[0])) - len(match[1])) :]
                if line.startswith(" ")
                else line
            )
        return margins[nearest] + line[len(nearest) :]

    return "\n".join(shift(line) if line.strip() else line for line in edit.replace.split("\n"))


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _text(file: File | None) -> str:
    return file.text.replace("\r\n", "\n").removeprefix("\ufeff") if file else ""


def _written(tree: Tree, path: str, text: str) -> Tree:
    """With the file's line endings, byte order mark and executable bit as they were."""
    old = tree.get(path)
    above = [str(folder) for folder in PurePosixPath(path).parents[:-1]]
    if (old.kind == "link" if old else tree.has(path)) or any(map(tree.get, above)):
        raise BadReply(f"{path} is a link, is a folder, or lies within a file")
    if old and text == _text(old):
        return tree
    if old and b"\r\n" in old.data:
        text = text.replace("\n", "\r\n")
    mark = "\ufeff" if old and old.text.startswith("\ufeff") else ""
    try:
        data = (mark + text).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise BadReply(f"the text for {path} is not valid Unicode") from None
    return tree.apply({path: File(data, old.kind if old else "file")})
