"""Where a fenced block ends.

CommonMark ends it at the first bare fence that is long enough. Models put a README with fences of
its own, or a string that holds one, inside three backticks, so that rule would cut files short.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from archive.tree import File
from dgm.mutators.replies.changes import BadReply
from dgm.mutators.replies.names import Names, family
from viability.checks import syntax_error

FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)([^`]*+)")
MAX_GUESSES = 20
"""Fences that are tried as the end of a Python file."""

_HOLD_NO_FENCE = ("py", "json", "go")
"""Except within triple quotes."""


@dataclass(frozen=True)
class _Fence:
    at: int
    is_bare: bool


@dataclass(frozen=True)
class OpenBlock:
    """The block that `mark` opens on line `start`. Lines are as `line_at` gives them."""

    line_at: Callable[[int], str]
    start: int
    stop: int
    mark: str
    kind: str
    """The path of its file, or else its language. For any diff it is `diff`."""
    names: Names
    starts_edit: Callable[[int], bool]

    def end(self) -> int:
        """The line of the closing fence."""
        end = self._by_nesting()
        bare = (fence.at for fence in self._fences(self.start) if fence.is_bare)
        first = next(bare, None) if family(self.kind) == "py" or not self.kind else None
        if first is not None and (end != first or self._cuts_a_string(first)):
            end = next(filter(self._compiles, chain([first], islice(bare, MAX_GUESSES))), end)
        if end is None:
            raise BadReply("a code block is not closed")
        return end

    def _by_nesting(self) -> int | None:
        depth = 0
        for fence in self._fences(self.start):
            if depth and fence.is_bare:
                depth -= 1
            elif not fence.is_bare or self._opens_inner_block(fence.at):
                depth += 1
            else:
                return fence.at
        return None

    def _fences(self, after: int) -> Iterator[_Fence]:
        """Those that CommonMark could take for this block's, less any that are indented further."""
        # In a diff, a fence after one space is a line of context.
        too_far = _indent(self.line_at(self.start)) + (1 if self.kind == "diff" else 2)
        for at in range(after + 1, self.stop):
            fence = FENCE.fullmatch(self.line_at(at))
            if fence and fence[2].startswith(self.mark) and _indent(fence[1]) < too_far:
                yield _Fence(at, not fence[3].strip())

    def _opens_inner_block(self, at: int) -> bool:
        """Between two bare fences lies either prose of the reply, or code within this block."""
        if len(self.mark) > 3 or self.kind == "diff" or family(self.kind) in _HOLD_NO_FENCE:
            return False
        following = next(self._fences(at), None)
        if not (following and following.is_bare) or self.starts_edit(following.at + 1):
            return False
        between = [self.line_at(line).strip() for line in range(at + 1, following.at)]
        if (
            not any(between)
            or not between[0]
            or any(map(self.starts_edit, range(at, following.at)))
        ):
            return False
        above, below = self.line_at(at - 1).strip(), self.line_at(following.at + 1).strip()
        is_introduced = not above or above.endswith(":")
        is_set_apart = not below or FENCE.fullmatch(below)
        last = next(filter(None, reversed(between)))
        leads_to_block = self.names.label(last) or last.endswith(":") or not between[-1]
        if leads_to_block and not (is_introduced and is_set_apart):
            is_plain = not is_introduced and not is_set_apart
            if is_plain or self.names.label(last) or self.names.mentioned(last):
                return False
        elif is_introduced or is_set_apart or not last.endswith((".", "!")):
            return True
        raise BadReply(
            "it is unclear where a code block ends; "
            "put four backticks around a file that holds code blocks of its own"
        )

    def _text(self, end: int) -> str:
        margin = self.line_at(self.start)[: _indent(self.line_at(self.start))]
        lines = (self.line_at(at).removeprefix(margin) for at in range(self.start + 1, end))
        return "".join(f"{line}\n" for line in lines)

    def _cuts_a_string(self, end: int) -> bool:
        text = self._text(end)
        return bool(text.count('"""') % 2 or text.count("'''") % 2)

    def _compiles(self, end: int) -> bool:
        return not syntax_error("block.py", File(self._text(end).encode(errors="replace")))


def _indent(line: str) -> int:
    line = line[:200].expandtabs(4)
    return len(line) - len(line.lstrip(" "))
