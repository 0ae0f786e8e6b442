"""Reads unified diffs, git diffs and the `*** Begin Patch` form, whatever their counts say.

Libraries for diffs end a hunk where its header's counts do, and models seldom count right.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from dgm.mutators.replies.changes import BadReply, Deletion, Hunk, Patch, Place

_NOTHING = "/dev/null"
_MARKS = (" ", "+", "-", "\\", "@@", "diff -", "*** ")
_GIT = re.compile(r"diff --git (?:a/)?(\S+) (?:b/)?(\S+)\s*|diff -.*")
_ACTION = re.compile(r"\*\*\* (Update|Add|Delete) File: (.+)")
_FRAME = re.compile(r"\*\*\* (?:Begin Patch|End Patch|End of File)\s*")
_EXTENDED = re.compile(
    r"(index|Index:|(?:dis)?similarity index|(?:new|deleted) file mode|(?:old|new) mode|"
    r"(?:rename|copy) (?:from|to)|Binary files|GIT binary|\*\*\* Move to:) (.*)"
)
_HUNK = re.compile(r"@@(?: *-(\d{1,9})[^@]*@@|[^@]*@@)?(.*)")
_BULLET = re.compile(r"[-+] \S|---\s*$")


def starts_diff(line: str, following: str) -> bool:
    is_pair = line.startswith("--- ") and following.startswith("+++ ")
    is_frame = line.startswith("*** Begin Patch") or _ACTION.fullmatch(line)
    return bool(is_pair or is_frame or line.startswith(("diff --git ", "@@ ")) or line == "@@")


def is_diff(text: str, language: str) -> bool:
    lines = text.lstrip("\n").split("\n")
    if language in ("diff", "patch", "udiff"):
        return any(line.startswith(("+", "-")) or starts_diff(line, "") for line in lines)
    if not language and {"+", "-"} <= {line[:1] for line in lines} <= {"+", "-", " ", ""}:
        return True
    head = [line for line in lines[:6] if not re.match(r"diff -[^-]|Index: |index |====", line)]
    return starts_diff(*[*head, "", ""][:2])


def unfenced_end(line_at: Callable[[int], str | None], start: int, stop: int) -> int:
    """Where a diff with no fence gives way to prose. A context line may have lost its space."""
    end, after_gap = start + 1, False
    for at in range(start + 1, stop):
        line, after_prose = line_at(at), at > end and not after_gap
        if line is None or line.startswith(("```", "~~~", "<<<<")):
            break
        if line.startswith("*** End Patch"):
            return at + 1
        is_marked = line.startswith(_MARKS) or _EXTENDED.fullmatch(line)
        if after_prose and (not line.strip() or starts_diff(line, line_at(at + 1) or "")):
            break
        if not line.strip():
            after_gap = True
        elif is_marked and not (at > end and _BULLET.match(line)):
            end, after_gap = at + 1, False
        elif is_marked or after_gap:
            break
    return end


@dataclass
class _File:
    """One file's part of a diff, as far as it has been read."""

    path: str | None = None
    moved_from: str | None = None
    creates: bool = False
    deletes: bool = False
    executable: bool | None = None
    has_names: bool = False
    hunks: list[list[str]] = field(default_factory=list)

    def name(self, old: str, new: str) -> None:
        old, new = (line[4:].partition("\t")[0].strip().strip('"') for line in (old, new))
        if old.startswith(("a/", _NOTHING)) and new.startswith(("b/", _NOTHING)):
            old, new = old.removeprefix("a/"), new.removeprefix("b/")
        self.creates |= old == _NOTHING
        self.deletes |= new == _NOTHING
        self.path, self.has_names = (old if self.deletes else new).removeprefix("./"), True

    def note(self, key: str, value: str) -> None:
        if key.startswith(("Binary", "GIT", "copy")) or value in ("120000", "160000"):
            raise BadReply("a diff cannot copy a file, or change a link or a binary file")
        if key in ("new mode", "new file mode"):
            self.executable = value.endswith("755")
        self.creates |= key == "new file mode"
        self.deletes |= key == "deleted file mode"
        if key == "rename from":
            self.moved_from = value
        elif key == "rename to":
            self.path = value
        elif key == "*** Move to:":
            self.moved_from, self.path = self.path, value


def read_diff(text: str, place: Place) -> Iterator[Patch | Deletion]:
    """`place` stands in where the diff names no file."""
    for file in _files(text.removesuffix("\n").split("\n")):
        hunks = [_hunk(lines, file.creates) for lines in file.hunks]
        changes = tuple(h for h in hunks if h.before != h.after or h.final_newline is not None)
        if file.deletes and file.path:
            yield Deletion(file.path)
        elif changes or file.creates or file.moved_from or file.executable is not None:
            own = replace(place, label=file.path) if file.path else place
            yield Patch(own, changes, file.creates, file.moved_from, file.executable)
        elif file.path or hunks:
            raise BadReply(
                f"the diff for {file.path or 'a file'} marks no line with + or -; "
                "use SEARCH/REPLACE"
            )


def _files(lines: list[str]) -> list[_File]:
    files, numbered = [_File()], enumerate(lines)
    for at, line in numbered:
        file, (second, third) = files[-1], [*lines[at + 1 : at + 3], "", ""][:2]
        is_pair = line.startswith("--- ") and second.startswith("+++ ")
        if git := _GIT.fullmatch(line):
            files.append(_File(git[2]))
        elif action := _ACTION.fullmatch(line):
            creates, deletes = action[1] == "Add", action[1] == "Delete"
            files.append(_File(action[2].strip(), creates=creates, deletes=deletes))
        elif is_pair and (not file.hunks or third.startswith("@@") or "/" in second):
            if file.hunks or file.has_names:
                files.append(_File())
            files[-1].name(line, next(numbered)[1])
        elif not file.hunks and (extended := _EXTENDED.fullmatch(line)):
            file.note(extended[1], extended[2].strip())
        elif line.startswith("@@"):
            file.hunks.append([line])
        elif _FRAME.fullmatch(line):
            continue
        elif file.hunks:
            file.hunks[-1].append(line)
        elif line.strip() and not line.startswith("===="):
            file.hunks.append(["@@", line])
    return files


def _hunk(lines: list[str], creates: bool) -> Hunk:
    header = _HUNK.fullmatch(lines[0])
    assert header, "any line that starts with @@ matches"
    while not lines[-1]:
        lines.pop()
    before, after, final_newline, last = [], [], None, " "
    for line in lines[1:]:
        if line.startswith("\\ "):
            final_newline = {"-": True, "+": False}.get(last, final_newline)
            continue
        last, text = (line[0], line[1:]) if line.startswith((" ", "+", "-")) else (" ", line)
        if last != "+" and not creates:
            before.append(f"{text}\n")
        if last != "-":
            after.append(f"{text}\n")
    number = int(header[1]) if header[1] else None
    return Hunk("".join(before), "".join(after), number, header[2].strip(), final_newline)
