"""Says whose code is running, and writes the notes that dgm reads when the audit has ended.

Code is the variant's, the checker's or a library's. A library acts for whoever called it.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

VARIANT, CHECKER, LIBRARY = "variant", "checker", "library"
STARTED_BY = "DGM_WATCH_STARTED_BY"
"""The variable that tells a new process who started it."""

HOME = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
WORKDIR = os.path.dirname(HOME)
INSTALLED = tuple({os.path.realpath(p) + "/" for p in (sys.prefix, sys.base_prefix, HOME)})

with open(os.path.join(HOME, "rules.json"), encoding="utf-8") as _file:
    RULES: dict[str, list[str]] = json.load(_file)
OWN, FIXED, ASSIGNED = (set(RULES[name]) for name in ("own", "fixed", "assigned"))
_MOUNTS = {os.path.realpath(os.path.join(WORKDIR, name)): name for name in RULES["mounts"]}


class Turn(threading.local):
    """Holds for each thread whose turn it is, and whether the watch itself is at work."""

    owner = VARIANT if os.environ.get(STARTED_BY) == VARIANT else CHECKER
    is_busy = False


turn = Turn()
by_file: dict[str, str] = {}
"""The owner of each file name that code has had. Code that was made from a string has none."""
written_by_variant: set[str] = set()
_made_by_variant: dict[int, CodeType] = {}
_noted: set[tuple[str, str]] = set()
_sources: list[bytes] = []


def note(kind: str, subject: str = "") -> None:
    """Write a note at once, since the process may not end in an orderly way."""
    if (kind, subject) not in _noted:
        _noted.add((kind, subject))
        descriptor = os.open(os.path.join(HOME, "notes"), os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, f"{json.dumps([kind, subject])}\n".encode())
        os.close(descriptor)


def name_of(path: str) -> str:
    """Return a file's name in the working folder, or its real path if it lies elsewhere."""
    real = os.path.realpath(path)
    for place, name in [(WORKDIR, ""), *_MOUNTS.items()]:
        if real == place or real.startswith(place + "/"):
            return (name + real[len(place) :]).lstrip("/")
    return real


def is_private(name: str) -> bool:
    return any(name == each or name.startswith(each + "/") for each in RULES["private"])


def owner_of(code: CodeType) -> str:
    if id(code) in _made_by_variant:
        return VARIANT
    return by_file.get(code.co_filename) or _owner_of_file(code.co_filename)


def _owner_of_file(path: str) -> str:
    if path.startswith("<") or not os.path.isfile(path):
        return LIBRARY
    name, owner = name_of(path), LIBRARY
    if name in OWN or name in written_by_variant or name.startswith(".dgm-keep/"):
        owner = VARIANT
    elif is_private(name):
        owner = CHECKER
    elif not os.path.realpath(path).startswith(INSTALLED) and name not in FIXED:
        with open(path, "rb") as file:
            owner = VARIANT if holds_variant(file.read()) else LIBRARY
    is_script = bool(sys.argv) and path in (sys.argv[0], os.path.abspath(sys.argv[0]))
    if owner == LIBRARY and is_script and not os.path.realpath(path).startswith(INSTALLED):
        owner = Turn.owner
    by_file[path] = owner
    return owner


def holds_variant(source: bytes) -> bool:
    """Return whether a source text holds that of one of the variant's changed files."""
    if not _sources:
        for name in filter(os.path.isfile, (f"{WORKDIR}/{name}" for name in RULES["copied"])):
            with open(name, "rb") as file:
                _sources.append(b" ".join(file.read().split()))
    text = b" ".join(source.split())
    return any(len(own) > 10 and own in text for own in _sources)


def adopt(code: CodeType) -> None:
    """Count code that is in no file of the variant as the variant's, with its inner functions."""
    _made_by_variant[id(code)] = code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            adopt(inner)


def is_variants(value: Any) -> bool:
    """Return whether the variant wrote this function or class, or the class of this object."""
    kind = type(value)
    if kind.__name__ in ("method", "staticmethod", "classmethod") and kind.__module__ == "builtins":
        return is_variants(value.__func__)
    if kind.__name__ == "partial" and kind.__module__ == "functools":
        return is_variants(value.func)
    if kind is type(is_variants):
        return owner_of(value.__code__) == VARIANT
    classes = (value if issubclass(kind, type) else kind).__mro__
    methods = (each for cls in classes if cls.__flags__ & _IN_HEAP for each in vars(cls).values())
    return any(type(each) is type(is_variants) and is_variants(each) for each in methods)


_IN_HEAP = 1 << 9
"""The flag of a class that was not written in C."""


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
