"""All that `dgm status` prints. A long run's writer keeps it in a file, for speed."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from archive.state import SearchState
from dgm.folders import has_writer
from dgm.results.history import History
from dgm.results.inbox import waiting
from dgm.results.listings import listings
from dgm.results.status import status_of
from dgm.results.stepping_stones import stepping_stones

FILE = "overview.json"
LONG = 20_000
"""Attempts. A shorter run is read in about a second."""

Overview = dict[str, Any]


def overview_of(history: History) -> Overview:
    """`records` are the attempts and scores at which the best improved, in its own stage."""
    return saved_overview(history) or _made(history)


def saved_overview(history: History) -> Overview | None:
    """Only if nothing has happened since, or if the run goes on and so will soon replace it."""
    if not (folder := history.folder):
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved: Overview = json.loads((folder / FILE).read_bytes())
        is_running = saved["status"]["state"] == "running"
        is_current = is_running or saved["extent"] == history.ledger.extent
        if (
            is_current
            and is_running == has_writer(folder)
            and not any(waiting(folder, history.ledger))
        ):
            return saved
    return None


def save_overview(ledger: Ledger, state: SearchState) -> None:
    """For the run's writer. Readers can do without the file, so a failure to write it is none."""
    count = len(state.lineage.attempts)
    if count < LONG or count != ledger.extent[0] or not (folder := ledger.folder):
        return
    overview: Overview = _made(_WritersHistory(ledger, state)) | {"extent": ledger.extent}
    overview["status"]["state"] = ledger.note("state")
    with suppress(OSError):
        (draft := Path(folder, f"{FILE}.new")).write_text(json.dumps(overview, default=str))
        draft.replace(folder / FILE)


def _made(history: History) -> Overview:
    status, lineage = status_of(history), history.lineage
    best = lineage.best if lineage.records else None
    own = [(at, m.score) for at, m in lineage.records]
    return {
        "status": status,
        "generation": best and lineage.generation[best.id],
        "stones": best and sum(1 for _ in stepping_stones(lineage)),
        "records": [(at, s.value) for at, s in own if best and s.stage == best.score.stage],
        "has_improved": len(own) > 1,
        "is_estimated": bool(lineage.estimates),
        "last": len(lineage.attempts) - 1,
        "listings": listings(history),
        "is_swarm": bool(history.ledger.note("swarm")),
    }


class _WritersHistory(History):
    def __init__(self, ledger: Ledger, state: SearchState) -> None:
        super().__init__(ledger)
        self._closing.detach()
        self._state, self.lineage, self.archive = state, state.lineage, state.archive

    def refresh(self) -> History:
        return self
