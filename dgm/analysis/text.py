"""Text from variants and models, made fit to show."""

import re

_UNUSUAL = re.compile(r"[^\n\t -~]")


def printable(text: str) -> str:
    """Control characters and broken bytes become escapes such as `\\x1b`. Lines and tabs stay."""
    return _UNUSUAL.sub(lambda c: c[0] if c[0].isprintable() else ascii(c[0])[1:-1], text)


def one_line(text: str, limit: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
