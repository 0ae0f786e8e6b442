"""All that a mutator is told of a run. It holds nothing from the scorer's logs or the holdout."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from archive.records import Attempt, Member, Result
from archive.search import Search
from dgm.settings import Settings

LISTED = 20
"""Rows in each list, so that a brief does not grow with the run."""


@dataclass(frozen=True, slots=True)
class Brief:
    """`tried` are the parent's latest children, and `leaders` the archive's best members."""

    settings: Settings
    attempt: int
    parent: Member
    result: Result
    best: Member
    tried: tuple[Attempt, ...]
    leaders: tuple[Attempt, ...]
    recent: tuple[Attempt, ...]


def brief_for(attempt: int, parent: int, search: Search, settings: Settings) -> Brief:
    lineage, archive = search.lineage, search.archive
    leaders = sorted(archive.members, key=lambda m: lineage.direction.key(m.score), reverse=True)
    return Brief(
        settings=settings,
        attempt=attempt,
        parent=lineage.scored[parent],
        result=archive.result(parent),
        best=lineage.best,
        tried=tuple(lineage.children(parent)[-LISTED:]),
        leaders=tuple(lineage.attempts[member.id] for member in leaders[:LISTED]),
        recent=tuple(islice(reversed(lineage.attempts.values()), LISTED)),
    )
