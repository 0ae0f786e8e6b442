"""Finds the edits in a model's reply: SEARCH/REPLACE blocks, whole files and deletions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from archive.tree import File
from viability.checks import syntax_error

MAX_REPLY = 4 << 20
MAX_BLOCKS = 1000

_SEARCH = re.compile(r"\s*<{5,9} ?SEARCH>?\s*", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*", re.IGNORECASE)
_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
_DELETE = re.compile(r"[ *`]*DELETE:? (.*)")
_LABEL = re.compile(r"(?:new |updated )?(?:file(?: ?name)?|path)\s*[:=]?\s+", re.IGNORECASE)
_PATH = re.compile(r"[\w./+@-]*[./][\w./+@-]*[\w]")


class BadReply(Exception):
    """The message tells the model what to mend."""


@dataclass(frozen=True)
class Replacement:
    path: str | None
    search: str
    replace: str


@dataclass(frozen=True)
class Listing:
    """A fenced block. With no path above it, it may be a file or only an example."""

    path: str | None
    language: str
    text: str
    lead_in: str


@dataclass(frozen=True)
class Deletion:
    path: str


@dataclass
class Reply:
    title: str = ""
    edits: list[Replacement | Listing | Deletion] = field(default_factory=list)


def parse_reply(text: str, known: Collection[str]) -> Reply:
    """`known` are the names under which existing files may appear."""
    if len(text) > MAX_REPLY:
        raise BadReply("the reply is longer than 4 MiB")
    if text.lstrip().startswith("<think>") or "\n</think>" in text:
        text = text.partition("</think>")[2]
    lines = text.replace("\r\n", "\n").split("\n")
    reply, path, prose, at = Reply(), None, "", 0
    wrapped = False  # Whether we are within a fence around SEARCH/REPLACE blocks.
    while at < len(lines):
        line, at = lines[at], at + 1
        if _SEARCH.fullmatch(line):
            search, replace, at = _block(lines, at)
            reply.edits.append(Replacement(path, search, replace))
        elif fence := _FENCE.fullmatch(line):
            if wrapped:
                wrapped = False
                continue
            info = fence[3].strip()
            named = _path_in(re.split(r"[\s:=]", info)[-1].strip("\"'"), known)
            if _opens_blocks(lines, at, known):
                path, wrapped = named or path, True
                continue
            above = named or _path_in(prose, known)
            body, at = _fenced(lines, at, fence, above or next(iter(known), ""))
            reply.edits.append(Listing(above, info.lower().partition(" ")[0], body, prose))
            prose = ""
        elif (deletion := _DELETE.fullmatch(line)) and (gone := _path_in(deletion[1], known)):
            reply.edits.append(Deletion(gone))
        elif line.strip():
            prose = line
            if named := _path_in(line, known):
                path = named
            elif not reply.title:
                reply.title = line.strip(" #*")[:200]
        if len(reply.edits) > MAX_BLOCKS:
            raise BadReply(f"the reply holds more than {MAX_BLOCKS} blocks")
    return reply


def _path_in(line: str, known: Collection[str]) -> str | None:
    """The path that a line consists of, under any dress such as `**File: a.py**`."""
    bare = _LABEL.sub("", line[:1000].strip().lstrip("#*`>- ").removeprefix("// "), count=1)
    bare = bare.strip("*`'\": ").removeprefix("./")
    return bare if bare in known or _PATH.fullmatch(bare) else None


def _block(lines: list[str], start: int) -> tuple[str, str, int]:
    dividers = []
    for at in range(start, len(lines)):
        if _SEARCH.fullmatch(lines[at]):
            break
        if _DIVIDER.fullmatch(lines[at]):
            dividers.append(at)
        elif _REPLACE.fullmatch(lines[at]):
            exact = [line for line in dividers if lines[line].strip() == "=" * 7] or dividers
            if len(exact) != 1:
                raise BadReply("a SEARCH/REPLACE block must hold exactly one line `=======`")
            return _joined(lines[start : exact[0]]), _joined(lines[exact[0] + 1 : at]), at + 1
    raise BadReply("a SEARCH block does not end with `>>>>>>> REPLACE`")


def _opens_blocks(lines: list[str], at: int, known: Collection[str]) -> bool:
    """Whether SEARCH follows, with at most a path before it."""
    ahead = [line for line in lines[at : at + 4] if line.strip()]
    if ahead and _path_in(ahead[0], known):
        del ahead[0]
    return bool(ahead and _SEARCH.fullmatch(ahead[0]))


def _fenced(lines: list[str], start: int, opening: re.Match[str], path: str) -> tuple[str, int]:
    """A fence within the text, as in a string or a README, does not end the block."""
    indent, mark = opening[1], opening[2]

    def body(end: int) -> str:
        return _joined([line.removeprefix(indent) for line in lines[start:end]])

    def ends() -> Iterator[int]:
        depth = 0
        for at in range(start, len(lines)):
            if (fence := _FENCE.fullmatch(lines[at])) and fence[2].startswith(mark):
                if fence[3].strip():
                    depth += 1
                elif depth:
                    depth -= 1
                else:
                    yield at

    first = next(ends(), None)
    if first is None:
        raise BadReply("a code block is not closed")
    if body(first).count('"""') % 2 or body(first).count("'''") % 2:
        for end in islice(ends(), 20):
            if not syntax_error(path, File(body(end).encode(errors="replace"))):
                return body(end), end + 1
    return body(first), first + 1


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
