"""A model as the rest of dgm asks it."""

from __future__ import annotations

import json
import typing
from collections.abc import Callable, Mapping
from typing import Any

from dgm.models.answers import Answer, Json
from dgm.models.asking import Caller, Question
from dgm.models.meter import Meter
from dgm.models.protocols import CHAT
from dgm.models.protocols.base import Conversation, Protocol


class Source(typing.Protocol):
    """A server, or a stored run."""

    @property
    def protocol(self) -> Conversation:
        """The one in which dgm's own questions are put."""

    def answer(self, caller: Caller, question: Question) -> Answer: ...


class Model:
    """Its methods raise Refused, OverBudget, or Unusable for an outage or a wrong set-up."""

    def __init__(
        self, name: str, params: Mapping[str, Any], source: Source, meter: Callable[[], Meter]
    ) -> None:
        self.name, self.params, self._source, self.meter = name, params, source, meter

    def ask(self, attempt: int, purpose: str, fields: Mapping[str, Any], stable: int = 0) -> Answer:
        """`fields` hold the `messages`. Their first `stable` characters will be asked again."""
        given, protocol = _encodable(fields), self._source.protocol
        rest = {name: value for name, value in given.items() if name != "messages"}
        own = {**protocol.prompt(given["messages"], stable), **rest}
        question = Question(protocol, own, self._as_asked(CHAT, given))
        return self._source.answer(Caller(attempt, purpose, self.meter()), question)

    def relay(
        self, caller: Caller, protocol: Protocol, fields: Json, stream: bool, betas: tuple[str, ...]
    ) -> Answer:
        """Pass on a sandbox's request, in the protocol that it chose."""
        given = _encodable(fields)
        question = Question(protocol, given, self._as_asked(protocol, given), stream, True, betas)
        return self._source.answer(caller, question)

    def _as_asked(self, protocol: Protocol, fields: Json) -> Json:
        other = {} if protocol is CHAT else {"protocol": protocol.name}
        return {**fields, **self.params, "model": self.name, **other}


def _encodable(fields: Mapping[str, Any]) -> Json:
    """UTF-8 has no lone surrogates."""
    cleaned: Json = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    return cleaned
