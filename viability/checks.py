"""The checks of the gate that run no code: scope, syntax and forbidden text.

Each returns the reason for a rejection, or None.
"""

from __future__ import annotations

import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol

import yaml

from viability.limits import format_size

MAX_DEPTH = 64
"""Folders within folders."""
MAX_PARSED = 4 << 20
"""A larger file is left to the sandbox, since parsing takes many times its size in memory."""
_MAX_LINKS_FOLLOWED = 40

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

    def violation(self, files: Mapping[str, Content]) -> str | None:
        """What is wrong with the shape of a whole variant."""
        links = {
            path: file.data.decode(errors="surrogateescape")
            for path, file in files.items()
            if file.kind == "link"
        }
        for path, target in links.items():
            if _leads_out(path, links):
                return f"{path} is a link that leads out of the variant, to {target}"
        return self.excess(len(files), sum(len(file.data) for file in files.values()))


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
    parse = PARSERS.get(PurePosixPath(path).suffix.lower())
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


def forbidden_text(path: str, file: Content, patterns: Sequence[str]) -> str | None:
    text = file.data.decode(errors="replace") if patterns else ""
    for pattern in patterns:
        if match := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, match.start()) + 1
            return f"{path}, line {line}: {match[0][:80]!r} matches the forbidden {pattern}"
    return None
