"""What an agent says of its change: a title, its reasoning, and the attempts that it supersedes."""

from __future__ import annotations

import re

MAX_TITLE = 200

_LABELLED = re.compile(r"(?im)^[ \t*#-]*(title|reasoning|supersedes)\**:\**[ \t]*(.*)$")


def account(message: str, output: str) -> tuple[str, str]:
    """The title and the reasoning, from a commit's message or else from labelled lines of output.

    What is superseded becomes the end of the title, where later briefs look for it.
    """
    title, _, body = message.partition("\n")
    said = {label.lower(): text.strip() for label, text in _LABELLED.findall(f"{output}\n{body}")}
    superseded = ", ".join(re.findall(r"\b\d{1,9}\b", said.get("supersedes", ""))[:20])
    title = (title or said.get("title", ""))[:MAX_TITLE]
    ending = f" (supersedes {superseded})" if superseded else ""
    return (title + ending).strip(), body.strip() or said.get("reasoning", "")
