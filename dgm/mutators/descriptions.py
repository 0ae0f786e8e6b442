"""What a mutator says of its change, in a commit's message or in labelled lines."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_TITLE, MAX_LESSON = 200, 400

_LABELLED = re.compile(r"(?im)^[ \t*#-]*(title|reasoning|supersedes|lesson)\**:\**[ \t]*(.*)$")


class Description(NamedTuple):
    title: str
    reasoning: str
    lesson: str


def description(message: str, output: str, untitled: str = "") -> Description:
    """The message's first line is the title, and wins over a labelled one and `untitled`.

    What is superseded becomes the end of the title, where later briefs look for it.
    """
    title, _, body = message.partition("\n")
    said = {label.lower(): text.strip() for label, text in _LABELLED.findall(f"{output}\n{body}")}
    superseded = ", ".join(re.findall(r"\b\d{1,9}\b", said.get("supersedes", ""))[:20])
    title = (title or said.get("title", untitled))[:MAX_TITLE]
    ending = f" (supersedes {superseded})" if superseded else ""
    reasoning, lesson = body.strip() or said.get("reasoning", ""), said.get("lesson", "")
    return Description((title + ending).strip(), reasoning, lesson[:MAX_LESSON])


def last_unlabelled(output: str) -> str:
    lines = (line for line in reversed(output.split("\n")) if line.strip())
    return next((line for line in lines if not _LABELLED.match(line)), "")
