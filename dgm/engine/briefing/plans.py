"""Decides when a stalled search needs a plan, and hands out the plan's approaches in turn."""

from __future__ import annotations

import re

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Move

STALLED = 10
"""A plan is due after this many attempts with neither a new best nor a plan."""
SPACING = 4
"""Only every so many attempts may plan, since those in progress cannot know of each other."""
APPROACHES, LONGEST = 4, 1200
_NUMBERED = re.compile(r"(?m)^[#*\s]{0,6}\d\d?[.)]\**\s+")


class Plans:
    """A fold over the attempts. The plan itself is the stored reply of the attempt that made it.

    Attributes:
        planner: the latest attempt that began with a plan.
        since: the attempts since that one, and `taken` counts those of them that explored.
    """

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self.planner: int | None = None
        self.since = self.taken = 0

    def add(self, attempt: Attempt) -> None:
        if attempt.move is Move.PLAN:
            self.planner, self.since, self.taken = attempt.id, 0, 1
        elif not attempt.is_tuned:
            self.since, self.taken = self.since + 1, self.taken + (attempt.move is Move.EXPLORE)

    def is_due(self, attempt: int) -> bool:
        return min(self.since, self._lineage.stall) >= STALLED and not attempt % SPACING

    def approach(self, attempt: int, ledger: Ledger) -> str:
        """Return the planned approach that this attempt should take up, or nothing."""
        if self.planner is None or self.taken >= APPROACHES:
            return ""
        replies = [c.reply for c in ledger.calls(self.planner) if c.details.get("plan") and c.reply]
        found = approaches_in(str(replies[-1].get("content") or "")) if replies else []
        return found[(attempt - self.planner) % len(found)] if self.taken < len(found) else ""


def approaches_in(reply: str) -> list[str]:
    """Return the items of the numbered list in a planning reply."""
    items = _NUMBERED.split(reply.rpartition("</think>")[2])[1:]
    return [" ".join(item.split())[:LONGEST] for item in items if item.strip()][:APPROACHES]
