"""The checks of the gate that run no code: scope, syntax, forbidden text and guards on metrics.

Each returns the reason for a rejection, or None.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Protocol

from viability.limits import format_size
from viability.parsing import fault_in

MAX_DEPTH = 64
"""A variant's folders may be nested this deep."""
PARSING_MEMORY = 512 << 20
_MAX_LINKS_FOLLOWED = 40
_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_GUARD = re.compile(r"([^<>=!]+)(<=|>=|==|!=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class Marker(NamedTuple):
    """A marker that `starts` or ends an EVOLVE-BLOCK, and the `code` before it on its line."""

    starts: bool
    code: str


class Content(Protocol):
    @property
    def data(self) -> bytes: ...

    @property
    def kind(self) -> str:
        """The kind of file, which is `link` for a symbolic link, whose data is its target."""


@dataclass(frozen=True)
class Scope:
    """What a mutation may touch, and how large a variant may be."""

    is_mutable: Callable[[str], bool]
    max_files: int
    max_size: int

    def trespass(self, changed: Iterable[str]) -> str | None:
        outside = sorted(path for path in changed if not self.is_mutable(path))
        more = f" and {len(outside) - 5} more" if len(outside) > 5 else ""
        return f"changed what is not mutable: {', '.join(outside[:5])}{more}" if outside else None

    def excess(self, files: int, size: int) -> str | None:
        if files > self.max_files:
            return f"holds more than {self.max_files} files (gate.max_files)"
        if size > self.max_size:
            return f"holds more than {format_size(self.max_size)} (gate.max_size)"
        return None


def escaping_link(links: Mapping[str, str]) -> str | None:
    """Reject a link that leads out of the variant. `links` maps each link's path to its target."""
    for path, target in links.items():
        if _leads_out(path, links):
            return f"{path} is a link that leads out of the variant, to {target}"
    return None


def _leads_out(path: str, links: Mapping[str, str]) -> bool:
    """Follow a path as the kernel would, since one link can carry another out of the tree."""
    here: list[str] = []
    ahead, followed = path.split("/"), 0
    while ahead:
        name = ahead.pop(0)
        if name == "..":
            if not here:
                return True
            here.pop()
        elif (target := links.get("/".join([*here, name]))) is not None:
            followed += 1
            if target.startswith("/") or followed > _MAX_LINKS_FOLLOWED:
                return True
            ahead = target.split("/") + ahead
        elif name not in ("", "."):
            here.append(name)
    return False


def syntax_error(path: str, file: Content, memory: int = PARSING_MEMORY) -> str | None:
    return None if file.kind == "link" else fault_in(path, file.data, min(memory, PARSING_MEMORY))


def change_outside_blocks(path: str, old: Content | None, new: Content | None) -> str | None:
    """Reject a change outside a file's EVOLVE-BLOCK markers. Blank lines do not count."""
    if old is None or not has_blocks(old.data):
        return None
    before, after = _fixed_lines(old.data), _fixed_lines(new.data if new else b"")
    for (_, was), (number, line) in zip_longest(before, after, fillvalue=(0, "")):
        if was != line:
            where = f"line {number}" if number else "at its end"
            return f"{path}, {where}: changed what is outside the EVOLVE-BLOCK markers"
    return None


def changeable_lines(data: bytes) -> set[int] | None:
    """Return the numbers of the lines between EVOLVE-BLOCK markers, or None if there are none."""
    if not has_blocks(data):
        return None
    return set(range(1, len(data.splitlines()) + 1)) - {n for n, _ in _fixed_lines(data)}


def has_blocks(data: bytes) -> bool:
    return b"EVOLVE-BLOCK-START" in data and any(
        marker and marker.starts for marker in map(block_marker, _lines(data))
    )


def block_marker(line: str) -> Marker | None:
    """Return the line's marker: a comment that stands alone or is all that follows the code."""
    before, found, after = line.partition("EVOLVE-BLOCK-")
    if not (found and (word := re.match(r"(START|END)\b", after))):
        return None
    if re.fullmatch(r"\W*(REM\W+)?", before):
        return Marker(word[0] == "START", "")
    comment = re.search(r"(#+|//+|--+|/\*+|<!--|\(\*|[%!;]+)$", before.rstrip()[-20:])
    if not (comment and re.fullmatch(r"[\s*/)>-]*", after[word.end() :])):
        return None
    return Marker(word[0] == "START", before.rstrip()[: -len(comment[0])].rstrip())


def _lines(data: bytes) -> Iterator[str]:
    return (line.decode(errors="surrogateescape") for line in data.splitlines())


def _fixed_lines(data: bytes) -> Iterator[tuple[int, str]]:
    inside = False
    for number, line in enumerate(_lines(data), 1):
        marker = block_marker(line)
        inside = inside and not (marker and not marker.starts)
        if line.strip() and not inside:
            yield number, line.rstrip()
        inside = inside or bool(marker and marker.starts)


def forbidden_text(path: str, file: Content, patterns: Sequence[str]) -> str | None:
    text = file.data.decode(errors="replace") if patterns else ""
    for pattern in patterns:
        if match := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, match.start()) + 1
            return f"{path}, line {line}: {match[0][:80]!r} matches the forbidden {pattern}"
    return None


@dataclass(frozen=True)
class Guard:
    """A condition on a metric, such as `error_rate < 0.1`."""

    metric: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Guard:
        match = _GUARD.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not a guard; write it like 'error_rate < 0.1'")
        return cls(match[1].strip(), match[2], float(match[3]))

    def violation(self, metrics: Mapping[str, object]) -> str | None:
        """Return why the metrics break this guard, or None. A missing metric breaks it."""
        value = metrics.get(self.metric)
        if not isinstance(value, int | float):
            return f"the guard needs a number for {self.metric}, and the scorer gave none"
        if _RELATIONS[self.relation](value, self.bound):
            return None
        return f"{self.metric} is {value}, and must be {self.relation} {self.bound:g}"
