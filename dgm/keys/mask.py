"""Replaces the values of secrets in text."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeVar, cast
from urllib.parse import quote

from archive.tree import Tree
from dgm.keys.recognising import PRIVATE_KEY, is_key_file, is_secret, passwords_in

MASK = "[secret]"
SHORTEST, SHORTEST_IN_ENVIRONMENT = 5, 8
"""Shorter values are left alone. In the environment they are placeholders, such as `ollama`."""
PIECE = 12
"""So many characters at either end of a long secret are masked even if the rest was cut off."""

T = TypeVar("T")


@dataclass(frozen=True)
class Mask:
    """Holds the secrets that a run knows of, each with the name of its variable if it has one."""

    names: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of_environment(cls, also: Iterable[str] = ()) -> Mask:
        """Collect the secrets of the environment. The variables in `also` are known to be keys."""
        named = set(also)
        return cls().plus(
            (name, value)
            for name, value in os.environ.items()
            if len(value) >= SHORTEST_IN_ENVIRONMENT and (name in named or is_secret(name, value))
        )

    def plus(self, variables: Iterable[tuple[str, str]]) -> Mask:
        names = dict(self.names)
        for name, value in variables:
            names = dict.fromkeys(passwords_in(value), "") | {value.strip(): name} | names
        return Mask({value: name for value, name in names.items() if len(value) >= SHORTEST})

    @cached_property
    def distinct(self) -> Mask:
        """The mask for code and settings. It spares passwords like `postgres`, which are words."""
        return Mask({value: name for value, name in self.names.items() if _is_distinct(value)})

    def __call__(self, text: str) -> str:
        for value in self._spellings:
            text = text.replace(value, MASK)
        for value in self._spellings:
            if len(value) >= 2 * PIECE and "://" not in value:
                text = _without_pieces(text, value)
                if value[-PIECE:] in text:
                    text = _without_pieces(text[::-1], value[::-1], MASK[::-1])[::-1]
        return PRIVATE_KEY.sub(MASK, text) if "PRIVATE KEY" in text else text

    def within(self, data: T) -> T:
        """Mask every string in plain data."""
        return each_string(data, self)

    def name_in(self, data: bytes) -> str | None:
        """Return the variable whose secret the data holds, or None if it holds none."""
        found = (name for value, name in self.names.items() if os.fsencode(value) in data)
        return next(found, None)

    @cached_property
    def _spellings(self) -> list[str]:
        """Each secret as it is, in a quoted string and in an address, from the longest down."""
        forms = (
            form
            for v in self.names
            for form in (v, json.dumps(v)[1:-1], repr(v)[1:-1], quote(os.fsencode(v), safe=""))
        )
        return sorted(dict.fromkeys(forms), key=len, reverse=True)


def each_string(data: T, change: Callable[[str], str]) -> T:
    """Return plain data in which each string has been changed, the keys of mappings too."""
    changed: Any = data
    if isinstance(data, str):
        changed = change(data)
    elif isinstance(data, Mapping):
        changed = {each_string(k, change): each_string(v, change) for k, v in data.items()}
    elif type(data) in (list, tuple):
        items = [each_string(item, change) for item in changed]
        changed = tuple(items) if isinstance(data, tuple) else items
    return cast(T, changed)


def _is_distinct(value: str) -> bool:
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= (8 if is_mixed else 20)


def _without_pieces(text: str, value: str, mask: str = MASK) -> str:
    """Mask each place where the text begins to spell the value, as far as it does."""
    first, *others = text.split(value[:PIECE])
    rest = value[PIECE:]
    return mask.join(
        [first, *(part[sum(takewhile(bool, map(str.__eq__, part, rest))) :] for part in others)]
    )


def new_secret(parent: Tree, child: Tree, mask: Mask) -> str | None:
    """Describe a secret that the child's files hold, and that those of its parent did not."""
    for path, file in parent.diff(child).items():
        if file and is_key_file(path, file) and not is_key_file(path, parent.get(path)):
            return f"{path} is a file of credentials, or holds a private key"
        if file and (name := mask.distinct.name_in(file.data)) is not None:
            had = (mask.distinct.name_in(old.data) for _, old in parent.files())
            if name not in had:
                return f"{path} holds the value of {name or 'a password'}"
    return None
