"""Reads JSON from servers and variants, in which any part may be missing or of another type."""

from __future__ import annotations

import json
from typing import Any

from dgm.models.answers import Json


def parse(text: str | bytes) -> Any:
    """None if it is no JSON."""
    try:
        return json.loads(text, parse_constant=lambda name: None)
    except (ValueError, RecursionError):
        return None


def at(value: object, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: object, *names: str) -> float | None:
    found = at(value, *names)
    return found if type(found) in (int, float) and 0 <= found < 1e12 else None


def count(value: object, *names: str) -> int:
    return int(number(value, *names) or 0)


def text_of(content: object) -> str | None:
    """Of a list of blocks, those that are text: not reasoning, and not redacted."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts = [b.get("text") for b in objects(content) if b.get("type") in ("text", "output_text")]
    return "".join(text for text in texts if isinstance(text, str))
