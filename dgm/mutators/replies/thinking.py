"""Leaves out the thinking that some servers send ahead of the answer, with its drafts."""

from __future__ import annotations

import re

from dgm.mutators.replies.changes import BadReply
from dgm.mutators.replies.markdown import Block, read_blocks
from dgm.mutators.replies.names import Names

_ENDS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_ANY_END = "|".join(map(re.escape, _ENDS.values()))
_LONE_END = re.compile(
    rf"(?m)^(?:{_ANY_END})|(?<![`'\" ])(?:{_ANY_END})(?![`'\"])| (?:{_ANY_END})$"
)


def read_answer(text: str, names: Names) -> list[Block]:
    """A chat template may hold the opening tag, so that the reply has only the closing one."""
    for start, end in _ENDS.items():
        if text.lstrip().startswith(start):
            if end not in text:
                raise BadReply("the reply holds no edit")
            return read_blocks(text.partition(end)[2], names)
    lone = _LONE_END.search(text)
    if not lone or any(start in text[: lone.start()] for start in _ENDS):
        return read_blocks(text, names)
    thinking, answer = text[: lone.start()], text[lone.end() :]
    try:
        read_blocks(thinking, names)
    except BadReply:
        # The tag lies in a block: it is part of a file, or the thinking left a draft open.
        try:
            return read_blocks(text, names)
        except BadReply:
            if not answer.startswith("\n\n"):
                raise
    return read_blocks(answer, names)
