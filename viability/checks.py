"""The checks of the gate that run no code: scope, syntax and forbidden text.

Each returns the reason for a rejection, or None.
"""

from __future__ import annotations

import json
import os
import re
import tomllib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Protocol

import yaml

from viability.limits import format_size

MAX_DEPTH = 64
"""Folders within folders."""
MAX_PARSED = 4 << 20
"""A larger file is left to the sandbox, since parsing takes many times its size in memory."""
_MAX_LINKS_FOLLOWED = 40
_MARKER = re.compile(rb"\W*(?:REM\W+)?EVOLVE-BLOCK-(START|END)\b.*")

warnings.filterwarnings("ignore", module="<variant>")


class Content(Protocol):
    @property
    def data(self) -> bytes: ...

    @property
    def kind(self) -> str:
        """`link` for a symbolic link, whose data is its target."""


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
    """`links` holds the target of each of a variant's links, by path."""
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


def _python(data: bytes) -> None:
    compile(data, "<variant>", "exec", dont_inherit=True)


def _yaml(data: bytes) -> None:
    """Composing builds no objects, so it expands no aliases and accepts any tag."""
    for _ in yaml.compose_all(data, yaml.SafeLoader):
        pass


PARSERS: Mapping[str, Callable[[bytes], object]] = {
    ".py": _python,
    ".json": json.loads,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
}


def syntax_error(path: str, file: Content) -> str | None:
    parse = PARSERS.get(os.path.splitext(path)[1].lower())
    if not parse or file.kind == "link" or len(file.data) > MAX_PARSED:
        return None
    try:
        parse(file.data)
    except SyntaxError as error:
        return f"{path}, line {error.lineno or 1}: {error.msg}"
    except (ValueError, yaml.YAMLError) as error:
        return f"{path}: {' '.join(str(error).split())[:500]}"
    except (RecursionError, MemoryError):
        return f"{path} is nested too deeply"
    return None


def change_outside_blocks(path: str, old: Content | None, new: Content | None) -> str | None:
    """A file with EVOLVE-BLOCK markers may change only between them. Blank lines do not count."""
    if old is None or b"EVOLVE-BLOCK-START" not in old.data:
        return None
    before, after = _fixed_lines(old.data), _fixed_lines(new.data if new else b"")
    for (_, was), (number, line) in zip_longest(before, after, fillvalue=(0, b"")):
        if was != line:
            where = f"line {number}" if number else "at its end"
            return f"{path}, {where}: changed what is outside the EVOLVE-BLOCK markers"
    return None


def _fixed_lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    inside = False
    for number, line in enumerate(data.splitlines(), 1):
        marker = _MARKER.fullmatch(line)
        inside = inside and not (marker and marker[1] == b"END")
        if line.strip() and not inside:
            yield number, line.rstrip()
        inside = inside or bool(marker and marker[1] == b"START")


def forbidden_text(path: str, file: Content, patterns: Sequence[str]) -> str | None:
    text = file.data.decode(errors="replace") if patterns else ""
    for pattern in patterns:
        if match := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, match.start()) + 1
            return f"{path}, line {line}: {match[0][:80]!r} matches the forbidden {pattern}"
    return None
