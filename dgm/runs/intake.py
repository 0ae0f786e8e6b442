"""Has a run's writer record what waits in its inbox, and obey it."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection

from archive.ledger import Ledger
from dgm.engine.engine import Engine
from dgm.engine.steering import Adjustment, Entry, Refusal
from dgm.errors import InputError
from dgm.results import inbox
from dgm.results.steering import described

log = logging.getLogger("dgm")


class Intake:
    """`newer` names the settings that this start has changed. No earlier message undoes those."""

    def __init__(self, engine: Engine, ledger: Ledger, newer: Collection[str]) -> None:
        self._engine, self._ledger, self._newer = engine, ledger, newer
        self._run, self._is_first = ledger.folder, True
        self._next = f"{self._run}/{inbox.INBOX}/{inbox.last_recorded(ledger) + 1}.json"

    def take(self) -> None:
        """It costs next to nothing while the inbox is empty."""
        if not (self._run and (self._is_first or os.path.exists(self._next))):
            return
        for entry, tree in inbox.waiting(self._run, self._ledger):
            entry, notes = self._checked(entry), {}
            if isinstance(entry, Adjustment) and self._ledger.note("problem"):
                notes = {"overrides": {**(self._ledger.note("overrides") or {}), **entry.settings}}
            self._engine.steer(entry, tree, notes)
            level = logging.WARNING if isinstance(entry, Refusal) else logging.INFO
            log.log(level, "From the inbox: %s", described(entry))
            self._next = f"{self._run}/{inbox.INBOX}/{entry.number + 1}.json"
        inbox.clear(self._run, self._ledger)
        self._is_first, self._newer = False, ()

    def _checked(self, entry: Entry) -> Entry:
        if not isinstance(entry, Adjustment):
            return entry
        values = {name: value for name, value in entry.settings.items() if name not in self._newer}
        try:
            self._engine.settings.override(values)
        except InputError as error:
            return Refusal(number=entry.number, cause=str(error))
        if not values:
            cause = f"a later resume has set {', '.join(entry.settings)}"
            return Refusal(number=entry.number, cause=cause)
        return Adjustment(number=entry.number, settings=values)
