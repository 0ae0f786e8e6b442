"""What dgm must know of a protocol to ask in it, to read it, and to pass it through."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence

from dgm.models.answers import Json, Usage
from dgm.models.shapes import at, number, objects

Turns = Sequence[Mapping[str, str]]
"""Messages that have a `role`, and text as their `content`."""
DONE = "[DONE]"
"""What ends a stream of chat. As an event, it is an object with this one key."""


class NotPassedOn(ValueError):
    """A request from a sandbox is malformed, or asks for what it may not have."""


class Protocol(ABC):
    """One route of a server.

    Attributes:
        path: under the server's `/v1`.
        fields: those that a sandbox may send. Others could choose another model, multiply the
            bill, or have the provider use the web or its storage for the caller.
    """

    name: str
    path: str
    fields: frozenset[str]

    def screened(self, request: Json) -> Json:
        """What may be passed on of a sandbox's request. Raises NotPassedOn."""
        return {k: v for k, v in request.items() if k in self.fields and v is not None}

    @abstractmethod
    def message(self, body: Json) -> Json | None:
        """The reply as a chat message with a `finish_reason`, or None if the body holds none."""

    @abstractmethod
    def usage(self, body: Json) -> Usage | None: ...


class Conversation(Protocol):
    """A protocol in which a model writes. `limit` is the field that bounds how much."""

    limit: str

    @abstractmethod
    def prompt(self, turns: Turns, stable: int) -> Json:
        """A request of dgm's own, whose first `stable` characters will begin others too."""

    @abstractmethod
    def joined(self, events: Sequence[Json]) -> Json:
        """The body that a stream amounts to. It holds no reply if the stream broke off."""

    @abstractmethod
    def events(self, body: Json) -> Iterator[Json]:
        """A stream that amounts to this body."""

    @abstractmethod
    def is_preamble(self, event: Json) -> bool:
        """Whether it holds nothing of the reply, so that a new try can still take its place."""


def listed(value: object, what: str) -> list[Json]:
    if not isinstance(value, list) or len(objects(value)) < len(value):
        raise NotPassedOn(f"{what} must be a list of objects")
    return value


def check_content(content: object, kinds: Collection[str]) -> None:
    if not isinstance(content, str | None):
        for part in listed(content, "content that is no text"):
            if str(part.get("type")) not in kinds:
                raise NotPassedOn("only text and the use of your own tools are passed on")


def check_tools(request: Json, *kinds: str) -> None:
    for tool in listed(request.get("tools") or [], "tools"):
        if not str(tool.get("type") or "custom").startswith(kinds):
            raise NotPassedOn("only tools that you run yourself are passed on")


def reported_cost(usage: object) -> float | None:
    """OpenRouter's. With a user's own key at the provider, `cost` is only the router's fee."""
    cost, upstream = number(usage, "cost"), number(usage, "cost_details", "upstream_inference_cost")
    return cost + (upstream or 0) if cost is not None and at(usage, "is_byok") else cost
