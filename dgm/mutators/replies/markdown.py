"""Cuts a reply into lines of prose, code blocks, SEARCH/REPLACE blocks and diffs.

markdown-it-py reads the lists, quotations and headings, and finds where fences open. Rules of our
own add the blocks that Markdown lacks, whose `=======` and `>>>>>>>` it would take for its own.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence, heading

from dgm.mutators.replies.changes import BadReply
from dgm.mutators.replies.diffs import starts_diff, unfenced_end
from dgm.mutators.replies.fences import FENCE, OpenBlock
from dgm.mutators.replies.names import MAX_LINE, Names, family

MAX_NESTING = 40
MAX_PARTS = 50_000
"""Lines of prose, list items and quotations, which cost far more to read than code."""
MAX_PASSES = 30
"""How often over a reply may be read in search of its blocks' ends. It keeps the time linear."""

SEARCH = re.compile(r"\s*+(?:<{3,12}|-{7}) ?(?:SEARCH|ORIGINAL)[>:]?(\s++\S*+|)\s*", re.I)
_DIVIDER = re.compile(r"\s*+={5,9}\s*")
_REPLACE = re.compile(r"\s*+(?:>{3,12}|\+{7}) ?(?:REPLACE|UPDATED)\s*+(?:`{3,})?", re.IGNORECASE)
_STRAY = re.compile(r"\s*+(?:<{5,}|>{5,} ?[A-Z]|</?(?:search|replace|old_str|new_str)>)")
_DIFF_LINE = re.compile(r"\+|-(?![- \d>]|$)|-  ")
_TAG = re.compile(r"\s*+(?:</?\w+>\s*+)+")
_FILE_TAG = re.compile(r"\s*+<(\w+) (?:path|name|filename)=[\"']([^\"']+)[\"'] ?>\s*")
_THOUGHT = re.compile(r"\s*+<(think|thinking|thought)>")


@dataclass(frozen=True)
class Prose:
    """`line` is as it was written, and `text` is without the marks of lists and headings."""

    line: str
    text: str
    is_heading: bool = False
    is_item: bool = False
    follows_gap: bool = False


@dataclass(frozen=True)
class Code:
    info: str
    text: str


@dataclass(frozen=True)
class EditBlock:
    """`info` is what stands after the word SEARCH, or on the fence around the block."""

    info: str
    search: str
    replace: str


Block = Prose | Code | EditBlock


def read_blocks(text: str, names: Names) -> list[Block]:
    reader = _Reader(text, names)
    parser = MarkdownIt("zero", {"maxNesting": MAX_NESTING + 4}).enable(["list", "blockquote"])
    rules = parser.block.ruler
    rules.before("blockquote", "change", reader.change)
    rules.at("paragraph", reader.prose)
    # Lazy lines would let each quotation look ahead to the end of the reply.
    rules.push("no_lazy_lines", lambda *_: True, {"alt": ["blockquote"]})
    parser.block.parse(text, parser, {}, [])
    return reader.blocks


class _Reader:
    """Block rules for the parser. They keep what they read, in its order."""

    def __init__(self, text: str, names: Names) -> None:
        self.blocks: list[Block] = []
        self._names, self._lines = names, text.split("\n")
        self._characters_left = MAX_PASSES * len(text) + 100_000
        self._parts, self._had_unfenced_diff = count(), False
        self._wrapper: tuple[str, int] | None = None
        """The label and indentation of a fence that is open around SEARCH/REPLACE blocks."""

    def prose(self, state: StateBlock, at: int, stop: int, _silent: bool) -> bool:
        text = state.src[state.bMarks[at] + state.tShift[at] : state.eMarks[at]][:MAX_LINE]
        is_heading = heading(state, at, stop, True)
        is_item = bool(state.src[state.bMarks[at] : state.bMarks[at] + state.tShift[at]].strip())
        if is_heading:
            text = text.strip("# ")
        follows_gap = at == 0 or state.isEmpty(at - 1)
        self.blocks.append(Prose(self._lines[at], text, is_heading, is_item, follows_gap))
        state.line = at + 1
        return True

    def change(self, state: StateBlock, at: int, stop: int, _silent: bool) -> bool:
        if state.level > MAX_NESTING:
            raise BadReply("the reply's lists or quotations are nested too deeply")
        if next(self._parts) > MAX_PARTS:
            raise BadReply("the reply holds too much text outside its blocks; be briefer")
        line = self._line(state, at).lstrip()
        margin = state.sCount[at]
        if search := SEARCH.fullmatch(line):
            end = self._edit_block(state, at, stop, search[1].strip())
        elif _REPLACE.fullmatch(line) and self.blocks and isinstance(self.blocks[-1], EditBlock):
            end = at + 1  # Said twice, with nothing between.
        elif _STRAY.match(line):
            raise BadReply(
                f"the line `{line[:40].strip()}` belongs to no block; write each edit as "
                "`<<<<<<< SEARCH`, the old lines, `=======`, the new lines and `>>>>>>> REPLACE`"
            )
        elif fence(state, at, stop, True) and (opening := FENCE.fullmatch(line)):
            end = self._fenced(state, at, stop, opening[2], opening[3].strip())
        elif starts_diff(line, self._line(state, at + 1).lstrip()):
            end = unfenced_end(lambda n: self._within(state, n, margin), at, stop)
            self.blocks.append(Code("diff", _text(state, at, end, margin)))
            self._had_unfenced_diff = True
        elif self._had_unfenced_diff and _DIFF_LINE.match(line):
            raise BadReply("it is unclear where a diff ends; put it in a code block")
        elif (tag := _FILE_TAG.fullmatch(line)) and not self._holds_block(state, at, tag):
            end = self._find(state, at + 1, stop, f"</{tag[1]}>".__eq__, f"`<{tag[1]}>`") + 1
            self.blocks.append(Code(f"text {tag[2]}", _text(state, at + 1, end - 1, margin)))
        elif thought := _THOUGHT.match(line):
            closing = f"</{thought[1]}>"
            end = self._find(state, at, stop, lambda s: s.endswith(closing), "the thinking") + 1
        else:
            return False
        state.line = end
        return True

    def _edit_block(self, state: StateBlock, start: int, stop: int, info: str) -> int:
        dividers = []
        for at in range(start + 1, stop):
            line = self._line(state, at)
            if SEARCH.fullmatch(line):
                break
            if _DIVIDER.fullmatch(line):
                dividers.append(at)
            elif _REPLACE.fullmatch(line):
                exact = [n for n in dividers if self._line(state, n).strip() == "=" * 7] or dividers
                if len(exact) != 1:
                    raise BadReply("a SEARCH/REPLACE block must hold exactly one line `=======`")
                around, margin = self._wrapper or ("", state.blkIndent)
                margin = _shared_margin(state, start, at, margin)
                search = state.getLines(start + 1, exact[0], margin, True)
                replace = state.getLines(exact[0] + 1, at, margin, True)
                self.blocks.append(EditBlock(info or around, search, replace))
                self._wrapper = ("", margin) if self._wrapper and "`" not in line else None
                return at + 1
        raise BadReply("a SEARCH block does not end with `>>>>>>> REPLACE`")

    def _fenced(self, state: StateBlock, at: int, stop: int, mark: str, info: str) -> int:
        if self._wrapper and not info:
            self._wrapper = None
            return at + 1
        if self._starts_edit(state, at + 1):
            self._wrapper = info, state.sCount[at]
            return at + 1
        self._wrapper = None
        last = self.blocks[-1] if self.blocks else None
        above = self._names.label(last.text) if isinstance(last, Prose) else None
        kind = self._names.in_fence(info) or above or info.partition(" ")[0]
        first, second = (self._line(state, at + n).lstrip() for n in (1, 2))
        end = OpenBlock(
            lambda n: self._line(state, n),
            at,
            stop,
            mark,
            "diff" if info == "diff" or starts_diff(first, second) else kind,
            self._names,
            lambda n: self._starts_edit(state, n),
        ).end()
        self.blocks.append(Code(info, _text(state, at + 1, end, state.sCount[at])))
        return end + 1

    def _starts_edit(self, state: StateBlock, start: int) -> bool:
        """Whether SEARCH follows, with nothing but a path or a tag before it."""
        for at in range(start, start + 5):
            line = self._line(state, at)
            if SEARCH.fullmatch(line):
                return True
            if line.strip() and not (_TAG.fullmatch(line) or self._names.label(line)):
                break
        return False

    def _holds_block(self, state: StateBlock, at: int, tag: re.Match[str]) -> bool:
        """Whether a tag such as `<file path="a.py">` is only the label of the block below it."""
        line = self._line(state, at + 1).strip() or self._line(state, at + 2).strip()
        if not (opening := FENCE.fullmatch(line)):
            return bool(SEARCH.fullmatch(line) or line.startswith("@@"))
        return family(tag[2]) != "md" or opening[3].strip() in ("md", "markdown", "diff")

    def _within(self, state: StateBlock, at: int, margin: int) -> str | None:
        """The line less its margin, or None if it is indented less than that."""
        line = self._line(state, at)
        return None if line[:margin].strip() else line[margin:]

    def _find(
        self, state: StateBlock, start: int, stop: int, ends: Callable[[str], bool], what: str
    ) -> int:
        for at in range(start, stop):
            if ends(self._line(state, at).strip()):
                return at
        raise BadReply(f"{what} is not closed")

    def _line(self, state: StateBlock, at: int) -> str:
        """Without the marks of the quotations and list items that it lies in."""
        if at >= state.lineMax:
            return ""
        start = state.bMarks[at] + state.tShift[at]
        margin = state.src[state.bMarks[at] : start]
        margin = " " * len(margin) if margin.strip() else margin
        line = margin + state.src[start : state.eMarks[at]]
        self._characters_left -= len(line) + 1
        if self._characters_left < 0:
            raise BadReply("the reply's code blocks are too tangled to read; close each one")
        return line


def _text(state: StateBlock, start: int, end: int, margin: int) -> str:
    text = state.getLines(start, end, _shared_margin(state, start, end, margin), True)
    return text if not text or text.endswith("\n") else f"{text}\n"


def _shared_margin(state: StateBlock, start: int, end: int, margin: int) -> int:
    """None of it is taken off if the model indented the fence and not the code."""
    lines = (at for at in range(start, end) if not state.isEmpty(at))
    return margin if all(state.sCount[at] >= margin for at in lines) else 0
