"""The file in a run's folder that keeps what is spent from being forgotten in a kill."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from archive.ledger import Ledger
from archive.records import Call

FILE = "reservations.jsonl"


class ReservationFile:
    """A line holds a reservation's name and its calls. A later line of that name replaces it.

    Workers may not write to the ledger, so this covers the time until its writer has the calls.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE

    def write(self, name: str, calls: Iterable[Call]) -> None:
        brief = [replace(call, request={}, reply={}) for call in calls]
        rows = [{field: getattr(call, field) for field in Call.__slots__} for call in brief]
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps([name, rows])}")

    def recover(self, ledger: Ledger) -> None:
        """Enter what a killed run had spent or reserved, and not saved."""
        latest = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_text().splitlines():
                with suppress(ValueError):  # A line that a kill cut short had no effect yet.
                    name, rows = json.loads(line)
                    latest[name] = rows
        if left_over := [Call(**row) for rows in latest.values() for row in rows]:
            saved = {call.details.get("id") for call in ledger.calls()}
            for call in left_over:
                if call.details["id"] not in saved:
                    ledger.add_call(call)
        self.clear()

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
