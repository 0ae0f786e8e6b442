"""Values as text for people and models. Text from variants stays text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_UNUSUAL = re.compile(r"[^\n\t -~]")


def printable(text: str) -> str:
    """Control characters and broken bytes become escapes such as `\\x1b`. Lines and tabs stay."""
    return _UNUSUAL.sub(lambda c: c[0] if c[0].isprintable() else ascii(c[0])[1:-1], text)


def one_line(text: str, limit: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clipped(text: str, size: int) -> str:
    """Its start and its end, in at most `size` characters."""
    half = (size - 7) // 2
    return text if len(text) <= size else f"{text[:half]}\n[...]\n{text[-half:]}"


def fenced(text: str, label: str = "") -> str:
    """A code block that no text can close early."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text)), 0)
    return f"{fence}{label}\n{text}{'' if text.endswith(chr(10)) else chr(10)}{fence}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def format_duration(total: float) -> str:
    minutes, secs = divmod(round(total), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{secs:02}s" if minutes else f"{secs}s"


def by_stage(failures: Counter[str]) -> str:
    """Such as `5 (compile 3, smoke 2)`."""
    stages = ", ".join(f"{stage} {count}" for stage, count in failures.most_common())
    return f"{failures.total()} ({stages})" if stages else "0"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def digits_for(values: Iterable[float], least: int = 6) -> int:
    """How many significant digits tell these apart, but for the rounding of arithmetic."""
    distinct = {float(f"{value:.15g}") for value in values}
    return next(
        n for n in range(least, 16) if len({f"{v:.{n}g}" for v in distinct}) == len(distinct)
    )
