"""The difference between two trees, in git's unified format."""

from __future__ import annotations

import base64
import hashlib
import io
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from archive.tree import File, Tree

MODES = {"file": "100644", "executable": "100755", "link": "120000"}
CONTEXT = 3

_LARGEST_TABLE = 1 << 28
"""A shortest diff takes a bit of memory for each pair of lines. Beyond this, a near one must do."""


class Gap(NamedTuple):
    """Lines `start:stop` of the old file become lines `new_start:new_stop` of the new one."""

    start: int
    stop: int
    new_start: int
    new_stop: int


def unified_diff(old: Tree, new: Tree, prefix: str = "", *, binary: bool = False) -> Iterator[str]:
    """The lines of the diff, with `prefix` before each path.

    A file that is not UTF-8 text is only named, unless `binary` asks for what `git apply` needs.
    """
    for path, after in old.diff(new).items():
        before = old.get(path)
        if before and after and (before.kind == "link") != (after.kind == "link"):
            yield from _file_diff(prefix + path, before, None, binary)
            before = None
        yield from _file_diff(prefix + path, before, after, binary)


def quoted(path: str) -> str:
    """A path as git writes it: in quotes and with octal escapes if it holds anything unusual."""
    if path.isprintable() and '"' not in path and "\\" not in path:
        return path
    data = path.encode(errors="surrogateescape")
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def _file_diff(path: str, old: File | None, new: File | None, binary: bool) -> Iterator[str]:
    a, b = quoted(f"a/{path}"), quoted(f"b/{path}")
    yield f"diff --git {a} {b}\n"
    if new and not old:
        yield f"new file mode {MODES[new.kind]}\n"
    elif old and not new:
        yield f"deleted file mode {MODES[old.kind]}\n"
    elif old and new and old.kind != new.kind:
        yield from (f"old mode {MODES[old.kind]}\n", f"new mode {MODES[new.kind]}\n")
    before, after = old.data if old else b"", new.data if new else b""
    if before == after:
        return
    a, b = a if old else "/dev/null", b if new else "/dev/null"
    old_lines, new_lines = text_lines(before), text_lines(after)
    if old_lines is not None and new_lines is not None:
        end = "\t\n" if " " in path else "\n"
        yield from (f"--- {a}{end}", f"+++ {b}{end}")
        yield from _hunks(old_lines, new_lines)
    elif binary:
        yield from (f"index {_blob_id(old)}..{_blob_id(new)}\n", "GIT binary patch\n")
        yield from (*_literal(after), *_literal(before))
    else:
        yield f"Binary files {a} and {b} differ\n"


def text_lines(data: bytes) -> list[str] | None:
    """Split at line feeds alone, as git does. None for what is not text."""
    try:
        return None if b"\0" in data else io.StringIO(data.decode(), newline="\n").readlines()
    except UnicodeDecodeError:
        return None


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[Gap]] = []
    for edit in gaps(old, new):
        if not groups or edit.start - groups[-1][-1].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.stop)
        old_span = _span(first.start - lead, last.stop + trail)
        yield f"@@ -{old_span} +{_span(first.new_start - lead, last.new_stop + trail)} @@\n"
        shown = first.start - lead
        for edit in group:
            yield from _marked(" ", old[shown : edit.start])
            yield from _marked("-", old[edit.start : edit.stop])
            yield from _marked("+", new[edit.new_start : edit.new_stop])
            shown = edit.stop
        yield from _marked(" ", old[shown : shown + trail])


def gaps(old: list[str], new: list[str]) -> Iterator[Gap]:
    """The gaps between the blocks that match. difflib can take minutes over a large file."""
    metric = Indel if len(old) * len(new) <= _LARGEST_TABLE else Levenshtein
    start = new_start = 0
    for block in metric.editops(old, new).as_matching_blocks():
        if (block.a, block.b) != (start, new_start):
            yield Gap(start, block.a, new_start, block.b)
        start, new_start = block.a + block.size, block.b + block.size


def _span(start: int, stop: int) -> str:
    length = stop - start
    return str(stop) if length == 1 else f"{start + 1 if length else start},{length}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        if line.endswith("\n"):
            yield mark + line
        else:
            yield from (f"{mark}{line}\n", "\\ No newline at end of file\n")


def _blob_id(file: File | None) -> str:
    if file is None:
        return "0" * 40
    blob = b"blob %d\0%b" % (len(file.data), file.data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> Iterator[str]:
    """Git's binary form: deflated, in base 85, each line after a letter that counts its bytes."""
    yield f"literal {len(data)}\n"
    packed = zlib.compress(data)
    for at in range(0, len(packed), 26):
        piece = packed[at : at + 26]
        yield f"{chr(ord('A') + len(piece) - 1)}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"
