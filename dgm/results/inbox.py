"""A run's inbox: a numbered file for each thing that its one writer has yet to record.

A file is deleted only after the ledger has its number, so a kill neither loses nor doubles one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from archive.ledger import Ledger
from archive.tree import File, Tree
from dgm import folders
from dgm.engine.steering import ENTRY, NOTE, Entry, Offer, Refusal, entries_of

INBOX = "inbox"


class Message(NamedTuple):
    """An entry, and for a variant its files."""

    entry: Entry
    tree: Tree | None = None


def post(run: Path, ledger: Ledger, entry: Entry, tree: Tree | None = None) -> int:
    """Returns its number. Of a variant, only what differs from the seed is written."""
    change = ledger.seed().diff(tree) if tree else {}
    files = {path: file and (file.text, file.kind) for path, file in change.items()}
    (inbox := run / INBOX).mkdir(exist_ok=True)
    with folders.locked(inbox, patience=60):
        # In this order, since the writer may move one from the inbox to the ledger meanwhile.
        number = 1 + max([*_numbers(inbox), last_recorded(ledger)])
        with (draft := inbox / "draft").open("w", encoding="ascii") as file:
            json.dump({**entry.model_dump(mode="json"), "files": files}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(inbox / f"{number}.json")
    return number


def waiting(run: Path, ledger: Ledger) -> Iterator[Message]:
    """In the order they were posted."""
    numbers = _numbers(run / INBOX)
    last = last_recorded(ledger) if numbers else 0
    for number in (number for number in numbers if number > last):
        try:
            entry, tree = _read(run / INBOX / f"{number}.json", ledger)
        except FileNotFoundError:
            continue  # The writer has taken it.
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            entry, tree = Refusal(cause=f"{INBOX}/{number}.json is damaged: {error!r:.200}"), None
        yield Message(entry.model_copy(update={"number": number}), tree)


def clear(run: Path, ledger: Ledger) -> None:
    """Delete what has been recorded."""
    last = last_recorded(ledger)
    for number in _numbers(run / INBOX):
        if number <= last:
            (run / INBOX / f"{number}.json").unlink()


def all_entries(run: Path | None, ledger: Ledger) -> tuple[list[Entry], list[Entry]]:
    """Those that have been recorded, and those that wait."""
    posted = [message.entry for message in waiting(run, ledger)] if run else []
    recorded = entries_of(ledger)
    taken = {entry.number for entry in recorded}
    return recorded, [entry for entry in posted if entry.number not in taken]


def last_recorded(ledger: Ledger) -> int:
    return int((ledger.note(NOTE) or {"number": 0})["number"])


def _numbers(inbox: Path) -> list[int]:
    names = [name.removesuffix(".json") for name in os.listdir(inbox)] if inbox.is_dir() else []
    return sorted(int(name) for name in names if name.isdecimal())


def _read(file: Path, ledger: Ledger) -> Message:
    said = json.loads(file.read_bytes())
    if not isinstance(entry := ENTRY.validate_python(said), Offer):
        return Message(entry)
    change = {
        path: new and File(new[0].encode(errors="surrogateescape"), new[1])
        for path, new in said["files"].items()
    }
    if (tree := ledger.seed().apply(change)).hash != entry.tree:
        raise ValueError("its files are not those that were added")
    return Message(entry, tree)
