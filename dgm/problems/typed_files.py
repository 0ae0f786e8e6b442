"""Reads the small files in which a person describes a problem."""

from __future__ import annotations

import os
from pathlib import Path

from dgm.errors import InputError

MAX_BYTES = 1 << 20


def read_typed(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 MiB")
    return data


def ignore_rules(folder: Path) -> list[str]:
    """The lines of its `.gitignore`, if it has one."""
    file = folder / ".gitignore"
    return file.read_text("utf-8-sig", "replace").splitlines() if os.path.isfile(file) else []
