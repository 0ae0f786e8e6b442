"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dgm.errors import InputError
from dgm.git import GitError


@contextmanager
def drafting(place: Path) -> Iterator[Path]:
    """A path at which to make the file, which is then renamed to `place`.

    That replaces a link, or one name of a hard-linked file, and never what it leads to.
    """
    draft = place.with_name(f".dgm-{secrets.token_hex(8)}")
    with explained(place):
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def explained(place: object) -> Iterator[None]:
    """Turn the system's refusal to write into one message."""
    try:
        yield
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot write {str(place)!r}: {cause}. Name another place.") from error
    except GitError as error:
        raise InputError(f"cannot write {str(place)!r}: {error}") from error


def check_free(places: Iterable[Path], force: bool) -> None:
    for place in places:
        if place.is_dir() and not place.is_symlink():
            raise InputError(f"{place} is a folder; name a file")
        if os.path.lexists(place) and not force:
            raise InputError(f"{place} already exists. Name another, or replace it with --force.")


def write_text(place: Path, pieces: Iterable[str]) -> None:
    with (
        drafting(place) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(pieces)
