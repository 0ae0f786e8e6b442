"""The three ways to find a number in a command's output: a template, a regex and jq."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

DEFAULT = "SCORE: {value}"

_NUMBER = r"([-+]?(?:[\d.][\d.,]*(?:[eE][-+]?\d+)?|(?i:nan|inf)))"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_JSON_START = re.compile(r"^[ \t]*(?=[\[{]|[-\d.eE+]+\s*$)", re.MULTILINE)


@dataclass(frozen=True)
class Reading:
    """`text` is what the user wrote. It stands for `pattern`, or else is a jq expression."""

    text: str
    pattern: re.Pattern[str] | None

    @classmethod
    def parse(cls, text: str) -> Reading:
        """Raises ValueError."""
        before, slot, after = text.partition("{value}")
        if slot:
            start = r"^[ \t]*" if text == DEFAULT else ""
            source = rf"{start}{_literal(before)}[ \t]*{_NUMBER}[ \t]*{_literal(after)}"
            return cls(text, re.compile(source, re.MULTILINE))
        if re.match(r"\.(?![*+])", text):
            import jq

            try:
                jq.compile(text)
            except ValueError as error:
                raise ValueError(f"{text} is not a jq expression: {error}") from None
            return cls(text, None)
        try:
            pattern = re.compile(text, re.MULTILINE)
        except re.error as error:
            raise ValueError(f"{text} is not a regular expression: {error}") from None
        if not pattern.groups:
            raise ValueError(rf"{text} needs a group round the number, as in `time: ([\d.]+)`")
        return cls(text, pattern)

    @property
    def label(self) -> str:
        """A name for the number: `allocs/op` for `allocs/op: ([\\d.]+)`."""
        bare = re.sub(r"\{value\}|\([^()]*\)|\[[^\]]*\]|\\[A-Za-z]", " ", self.text)
        return "_".join(re.findall(r"[^\W\d][\w/-]*", bare))[:40] or "guard"

    def matches(self, output: str) -> list[object]:
        output = re.sub(r"\r\n?", "\n", _COLOUR.sub("", output))
        if self.pattern:
            found = (filter(None, match.groups()) for match in self.pattern.finditer(output))
            return [next(groups, "") for groups in found]
        return [value for value in self._queried(output) if value is not None]

    def _queried(self, output: str) -> Iterator[object]:
        import jq

        program = jq.compile(self.text)
        for document in _json_documents(output):
            with suppress(ValueError):  # A document of another shape, such as a line of a log.
                yield from program.input_value(document).all()


def number(match: object) -> float | None:
    """A sentence's full stop is no part of it. `1,234` could be two numbers, so it is none."""
    try:
        value = float(str(match).strip().rstrip(".,"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _literal(text: str) -> str:
    return r"[ \t]*".join(map(re.escape, text.split()))


def _json_documents(output: str) -> Iterator[object]:
    """Each JSON value that begins a line, so that other lines may stand between them."""
    decoder, end = json.JSONDecoder(), 0
    while start := _JSON_START.search(output, end):
        end = start.end() + 1
        with suppress(ValueError, RecursionError):
            document, end = decoder.raw_decode(output, start.end())
            yield document
