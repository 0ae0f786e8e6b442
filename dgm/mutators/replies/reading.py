"""Finds the changes in a model's reply, each with what the prose says about its file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from dgm.mutators.replies.changes import (
    BadReply,
    Change,
    Claim,
    Deletion,
    Listing,
    Patch,
    Place,
    Replacement,
)
from dgm.mutators.replies.diffs import is_diff, read_diff
from dgm.mutators.replies.markdown import Block, Code, EditBlock, Prose, read_blocks
from dgm.mutators.replies.names import Names, family
from dgm.mutators.replies.thinking import read_answer

MAX_REPLY = 4 << 20
MAX_BLOCKS = 1000
MAX_LINES = 200_000

_DELETE = re.compile(r"[ *`]*+(delete|remove)\b[*`:]*+ (?:the )?(?:file:? )?(.*)", re.IGNORECASE)
_REMARK = re.compile(r" \(| [-\u2013\u2014#]+ |[:;] |,? (?:as|since|because|which|it)\b")
_DELETED = re.compile(r"\((?:deleted?|removed?)(?: this file| file)?\)", re.IGNORECASE)
_RENAME = re.compile(r"[ *`]*+(?:rename|move):? (?:the file )?(\S+) (?:to|->|\u2192) ", re.I)
_CODE = re.compile(r"[\w.\[\]]+ ?[-+*]?= ?\S|(?:def|class|import|#include) |.*[;{]$")
_INLINE_CHANGE = re.compile(
    r"```|\"(?:path|file|filename)\": |\b(?:change|replace|set) `[^`]{1,200}` (?:to|with) `", re.I
)
_TAGS = re.compile(r"(?:\s*+</?\w+>)+\s*|[-*_=]{3,}\s*")


@dataclass
class Reply:
    title: str = ""
    changes: list[Change] = field(default_factory=list)


def parse_reply(text: str, names: Names) -> Reply:
    if len(text) > MAX_REPLY:
        raise BadReply("the reply is longer than 4 MiB")
    if text.count("\n") > MAX_LINES:
        raise BadReply(f"the reply has more than {MAX_LINES} lines")
    blocks = _unwrapped(read_answer(text.replace("\r\n", "\n"), names), names)
    lines = (block.line for block in blocks if isinstance(block, Prose))
    titles = (line.strip(" #*")[:200] for line in lines if _may_be_title(line, names))
    reply, count = Reply(next(filter(None, titles), "")), 0
    for change in _Walk(names).changes(blocks):
        reply.changes.append(change)
        count += max(1, len(change.hunks)) if isinstance(change, Patch) else 1
        if count > MAX_BLOCKS:
            raise BadReply(f"the reply holds more than {MAX_BLOCKS} blocks")
    return reply


def _may_be_title(line: str, names: Names) -> bool:
    gone = re.fullmatch(r"[ *`]*+DELETE:? (.*)", line)
    return not names.alone(gone[1] if gone else line)


def _is_code(prose: Prose) -> bool:
    is_indented = prose.line.startswith(("\t", " " * 4)) and not prose.text.endswith((".", ":"))
    return not (prose.is_item or prose.is_heading) and bool(
        is_indented or _CODE.match(prose.text[:300])
    )


def _unwrapped(blocks: list[Block], names: Names) -> list[Block]:
    """Some models put their whole reply in a `markdown` fence."""
    code = blocks[0] if len(blocks) == 1 else None
    if not (isinstance(code, Code) and code.info in ("markdown", "md")):
        return blocks
    if any(family(path) == "md" or path.endswith(".txt") for path in names.paths):
        return blocks
    return read_blocks(code.text, names)


class _Walk:
    """Goes down the reply, and remembers the prose since the last block."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._prose: list[Prose] = []
        self._label: tuple[str, Prose] | None = None
        self._earlier: str | None = None

    def changes(self, blocks: list[Block]) -> Iterator[Change]:
        for block in blocks:
            if isinstance(block, Prose):
                yield from self._read(block)
                continue
            place = self._place()
            if named := self._names.in_fence(block.info):
                place = replace(place, label=named, is_apart=False)
            if isinstance(block, EditBlock):
                yield Replacement(place, block.search, block.replace)
            else:
                yield from self._code(block, place)
            self._prose, self._label = [], None
            self._earlier = place.label or place.earlier

    def _read(self, prose: Prose) -> Iterator[Deletion | Claim]:
        if _TAGS.fullmatch(prose.text):
            return
        if gone := list(self._removals(prose.text)):
            yield from gone
        elif path := self._names.label(prose.text):
            self._label, self._earlier = (path, prose), path
            if _DELETED.search(prose.text):
                self._label = None
                yield Deletion(path)
                return
        else:
            for path in self._changed_without_block(prose):
                yield Claim(path, f"the text for {path} is in no code block; put it in one")
        if prose.is_heading and self._label and self._label[1] is not prose:
            self._label = None
        if not any(isinstance(change, Deletion) for change in gone):
            self._prose.append(prose)

    def _changed_without_block(self, prose: Prose) -> tuple[str, ...]:
        """The files for which a line seems to give code, outside any block."""
        if _INLINE_CHANGE.search(prose.text):
            return self._names.mentioned(prose.text)
        if not (self._prose and _is_code(prose)):
            return ()
        if self._label and self._label[1] is self._prose[-1]:
            return (self._label[0],)
        above = self._prose[-1].text
        return self._names.mentioned(above) if above.rstrip().endswith(":") else ()

    def _removals(self, text: str) -> Iterator[Deletion | Claim]:
        """`DELETE` in capitals is an order. In a sentence, it only raises a doubt."""
        if (move := _RENAME.match(text)) and (old := self._existing(move[1])):
            yield Claim(old, f"to rename {old}, DELETE it and give the whole new file")
        if not (order := _DELETE.fullmatch(text)):
            return
        listed, *remark = _REMARK.split(order[2].rstrip(". "), maxsplit=1)
        parts = [listed] if self._existing(listed) else re.split(r",? and |, ?| ", listed)
        find = self._names.alone if order[1] == "DELETE" else self._existing
        paths = [path for part in parts if (path := find(part))]
        if len(paths) == len(parts) and (order[1] == "DELETE" or not remark):
            yield from map(Deletion, paths)
        elif paths and (order[1] == "DELETE" or len(paths) == len(parts)):
            for path in filter(self._existing, paths):
                yield Claim(path, f"to remove {path}, write DELETE and its path alone on a line")

    def _existing(self, text: str) -> str | None:
        path = self._names.alone(text)
        return path and self._names.completed(path)

    def _place(self) -> Place:
        recent = self._prose[-3:]
        context = "\n".join(prose.text for prose in recent)
        if not recent:
            return Place(earlier=self._earlier)
        if self._label and self._label[1] is recent[-1]:
            return Place(self._label[0], (), self._earlier, recent[-1].text, context)
        lead_in = self._lead_in(recent)
        mentioned = self._names.mentioned(lead_in)
        if self._label and (not self._label[1].is_item or recent[-1].line.startswith(" ")):
            path, line = self._label
            if all(path.endswith(other) or other.endswith(path) for other in mentioned):
                return Place(path, (), self._earlier, f"{line.text}\n{lead_in}", context, True)
            mentioned = (path, *mentioned)
        heading = next((prose.text for prose in reversed(self._prose) if prose.is_heading), "")
        if not mentioned and (mentioned := self._names.mentioned(heading)):
            lead_in = f"{heading}\n{lead_in}"
        return Place(None, mentioned, self._earlier, lead_in, context)

    def _lead_in(self, recent: list[Prose]) -> str:
        """The last paragraph, from its last sentence with a path, or else its last sentence."""
        starts = [at for at, p in enumerate(recent) if p.follows_gap or p.is_heading or p.is_item]
        paragraph = " ".join(prose.text for prose in recent[max(starts, default=0) :])
        sentences = re.split(r"(?<=[.!?])(?<!e\.g\.) +", paragraph.strip())
        named = [at for at, sentence in enumerate(sentences) if self._names.mentioned(sentence)]
        return " ".join(sentences[max(named, default=-1) :])

    def _code(self, code: Code, place: Place) -> Iterator[Change]:
        language = re.split(r"[\s:{]", code.info.lower())[0]
        text = code.text
        first, _, rest = text.partition("\n")
        if (place.is_apart or not place.label) and rest.strip() and not is_diff(text, ""):
            bare = self._existing(first) if "/" in first else None
            if path := bare or self._names.in_comment(first):
                place = replace(place, label=path, is_apart=False, heads_block=f"{first}\n")
                text = rest
        is_a_patch_file = (place.label or "").endswith((".diff", ".patch"))
        if is_diff(text, language) and not is_a_patch_file:
            yield from read_diff(text, place)
        elif not place.label and (gone := self._only_deletions(text)):
            yield from gone
        else:
            yield Listing(place, language, text)

    def _only_deletions(self, text: str) -> list[Deletion | Claim]:
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) > MAX_BLOCKS or not all(line.startswith("DELETE") for line in lines):
            return []
        return [change for line in lines for change in self._removals(line[:1000])]
