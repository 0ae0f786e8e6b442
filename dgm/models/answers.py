"""What comes of one request to a model, whatever its protocol."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Json = dict[str, Any]


class Usage(NamedTuple):
    """Tokens as a server reports them.

    Attributes:
        input: all that were sent, with those that were read from or written to the cache.
        output: all that were received, with those of reasoning.
        cache_write_1h: those of `cache_write` that are kept for an hour, which costs more.
        cost: what the server says that it charges.
    """

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0
    cost: float | None = None


class Fault(StrEnum):
    """Why a request failed, which decides what is done next."""

    PASSING = "passing"
    """The server is busy or down, and waiting may cure it."""
    UNREACHABLE = "unreachable"
    BROKEN = "broken"
    """It was sent, and no whole reply came."""
    TOO_LONG = "too_long"
    FLAGGED = "flagged"
    INVALID = "invalid"
    """Something else is wrong with this request."""
    NOT_FOUND = "not_found"
    """The server has nothing at this path."""
    LASTING = "lasting"
    """Every request would fail, as with a wrong key."""


REFUSALS = (Fault.TOO_LONG, Fault.FLAGGED, Fault.INVALID, Fault.NOT_FOUND)
"""The server works, and will not take this request."""


@dataclass(frozen=True)
class Answer:
    """The outcome of one request.

    Attributes:
        status: that of HTTP, or 0 if no response came.
        message: the reply as a chat message, with its `finish_reason` added.
        body: the reply as the server's protocol has it, put together if it was streamed.
        usage: None if the server reported none.
        code: the server's own name for the error.
        wait: seconds that the server asked us to wait before the next try.
        was_begun: of a failure, whether the model may have done work that is billed.
    """

    status: int
    message: Mapping[str, Any] = field(default_factory=dict)
    body: Mapping[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    fault: Fault | None = None
    error: str | None = None
    code: str | None = None
    wait: float | None = None
    was_begun: bool = False

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")

    @property
    def cut_off(self) -> bool:
        return self.message.get("finish_reason") in ("length", "model_length")

    @property
    def declined(self) -> str | None:
        """Why there is no reply to use, if the model or a filter withheld it."""
        refusal, finish = self.message.get("refusal"), str(self.message.get("finish_reason"))
        if finish.startswith("content_filter"):
            return "the provider's content filter withheld the reply"
        if refusal or finish == "refusal":
            return f"the model declined: {str(refusal or self.text or 'no reason given')[:500]}"
        return None
