"""What a server can answer to a request for a chat completion, and how to read it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

CHARACTERS_PER_TOKEN = 3
"""For a server that reports no usage. Prose has about 4, so this errs towards dear."""


@dataclass(frozen=True)
class Answer:
    """The outcome of one request.

    Attributes:
        status: that of HTTP, or 0 if no response came.
        message: the assistant's message, with its `finish_reason` added.
        wait: seconds that the server asked us to wait before the next try.
    """

    status: int
    message: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    wait: float | None = None

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")

    @property
    def cut_off(self) -> bool:
        return self.message.get("finish_reason") == "length"


def read_answer(status: int, body: str, request: Mapping[str, Any]) -> Answer:
    """Some routers report an error with status 200, and a proxy may send a page of HTML."""
    try:
        data = json.loads(body, parse_constant=lambda name: None)
    except (ValueError, RecursionError):
        data = None
    data = data[0] if isinstance(data, list) and data else data
    usage = _part(data, "usage")
    used = _count(_part(usage, "prompt_tokens")), _count(_part(usage, "completion_tokens"))
    choices = _part(data, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    message = _part(choice, "message")
    error = _part(data, "error") or _part(choice, "error")
    if status >= 300 or error or not isinstance(message, dict):
        code = _part(error, "code")
        said = _part(error, "message") or error or body.strip() or "an empty reply"
        if status < 300:
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
        kind = f" ({code})" if isinstance(code, str) else ""
        return Answer(
            status, {}, f"HTTP {status}{kind}: {str(said)[:1000]}", *(n or 0 for n in used)
        )
    reply = {**message, "content": _text(message.get("content"))}
    reply["finish_reason"] = _part(choice, "finish_reason")
    sent = estimate_tokens(request) if used[0] is None else used[0]
    received = estimate_tokens(message) if used[1] is None else used[1]
    # Some servers count reasoning in the total alone, and bill it as output.
    total = _count(_part(usage, "total_tokens")) or 0
    return Answer(status, reply, None, sent, max(received, total - sent))


def estimate_tokens(value: object) -> int:
    return math.ceil(len(json.dumps(value, ensure_ascii=False)) / CHARACTERS_PER_TOKEN)


def _text(content: object) -> str | None:
    """Of a list of blocks, those that are text: not reasoning, and not redacted."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts = [_part(block, "text") for block in content if _part(block, "type") in _TEXT_BLOCKS]
    return "".join(text for text in texts if isinstance(text, str))


_TEXT_BLOCKS = ("text", "output_text")


def _part(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _count(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None
