"""Parts chosen by short name or by `module:object`."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dgm.errors import InputError

_OBJECT = "<object>:"


def load(name: str, kind: str, known: Mapping[str, Callable[[], object]]) -> Any:
    """The part with this name. A class or function found under it is called to make the part."""
    if name in known:
        return known[name]()
    if ":" not in name:
        raise InputError(f"unknown {kind} {name!r}; use {', '.join([*known, 'module:object'])}")
    found = resolve(name, kind)
    return found() if callable(found) else found


def resolve(name: str, kind: str) -> Any:
    """The object that `module:object` names. The module may lie in the current folder."""
    if is_object(name):
        raise InputError(
            f"this run's {kind} was passed as an object; "
            "pass it again to dgm.run, with out= and resume=True"
        )
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load the {kind} {name}: {error}") from error
    finally:
        with suppress(ValueError):
            sys.path.remove(here)


def name_of(part: object) -> str:
    """What the settings record for a part that may have been passed as an object."""
    return part if isinstance(part, str) else f"{_OBJECT}{type(part).__qualname__}"


def is_object(name: str) -> bool:
    return name.startswith(_OBJECT)
