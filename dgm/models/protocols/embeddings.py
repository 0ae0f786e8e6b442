"""OpenAI's embeddings."""

from __future__ import annotations

from dgm.models.answers import Json, Usage
from dgm.models.protocols.base import NotPassedOn, Protocol, reported_cost
from dgm.models.shapes import count, number, objects


class Embeddings(Protocol):
    name, path = "embeddings", "/embeddings"
    fields = frozenset({"input", "dimensions", "encoding_format"})

    def screened(self, request: Json) -> Json:
        given = request.get("input")
        if not isinstance(given, str | list) or objects(given):
            raise NotPassedOn("input must be a text, or a list of texts or of tokens")
        return super().screened(request)

    def message(self, body: Json) -> Json | None:
        vectors = body.get("data")
        is_whole = isinstance(vectors, list)
        return {"role": "embeddings", "count": len(objects(vectors))} if is_whole else None

    def usage(self, body: Json) -> Usage | None:
        usage = body.get("usage")
        if number(usage, "prompt_tokens") is None:
            return None
        return Usage(count(usage, "prompt_tokens"), cost=reported_cost(usage))
