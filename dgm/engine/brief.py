"""All that a mutator is told of a run. It holds nothing from the scorer's logs or the holdout."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.members import Archive
from archive.records import Attempt, Estimate, Member, Result
from archive.state import SearchState
from archive.tree import Tree
from dgm.engine.seeds import derive_rng
from dgm.settings.schema import Settings

LISTED = 20
"""Rows in each list, so that a brief does not grow with the run."""
SHOWN_TRIES = 3

_SUPERSEDES = re.compile(r"(?i)\bsupersedes:?((?:(?:[ ,#]|and)+\d{1,9}\b)+)")


class Superseded:
    """The attempts that the title of a later, viable one calls obsolete."""

    def __init__(self, lineage: Lineage) -> None:
        self._ids: set[int] = set()

    def add(self, attempt: Attempt) -> None:
        if attempt.score and (match := _SUPERSEDES.search(attempt.title)):
            self._ids.update(n for n in map(int, re.findall(r"\d+", match[1])) if n < attempt.id)

    def first_without(self, attempts: Iterable[Attempt]) -> tuple[Attempt, ...]:
        """As many of the others as a list holds."""
        return tuple(islice((a for a in attempts if a.id not in self._ids), LISTED))

    def __contains__(self, attempt: int) -> bool:
        return attempt in self._ids


@dataclass(frozen=True, slots=True)
class ShownAttempt:
    """Another attempt, with its files."""

    attempt: Attempt
    tree: Tree


@dataclass(frozen=True, slots=True)
class Brief:
    """`tried` are the parent's latest children, and `leaders` the archive's best members.

    A model is also shown files: those of the last `tries`, of `inspirations` that differ from the
    parent and from each other, and in a crossover those of the second parent, the `mate`.
    """

    settings: Settings
    attempt: int
    parent: Member
    result: Result
    best: Member
    tried: tuple[Attempt, ...]
    leaders: tuple[Attempt, ...]
    recent: tuple[Attempt, ...]
    tries: tuple[ShownAttempt, ...] = ()
    inspirations: tuple[ShownAttempt, ...] = ()
    mate: ShownAttempt | None = None
    estimate: Estimate | None = None


def brief_for(
    attempt: int, parent: int, mutator: str, state: SearchState, ledger: Ledger, settings: Settings
) -> Brief:
    lineage, archive, chosen = state.lineage, state.archive, settings.mutator
    ranked = sorted(archive.members, key=lambda m: lineage.direction.key(m.score), reverse=True)
    superseded = lineage.follow(Superseded)
    brief = Brief(
        settings=settings,
        attempt=attempt,
        parent=lineage.scored[parent],
        result=archive.result(parent),
        best=lineage.best,
        estimate=lineage.estimates.get(parent) if state.evidence.by_task else None,
        tried=superseded.first_without(reversed(lineage.children(parent)))[::-1],
        leaders=superseded.first_without(lineage.attempts[member.id] for member in ranked),
        recent=superseded.first_without(reversed(lineage.attempts.values())),
    )
    models = {option.label for option in chosen.mix or () if option.model}
    if chosen.kind != "model" and mutator not in models:
        return brief

    def exhibit(id_: int) -> ShownAttempt:
        return ShownAttempt(
            lineage.attempts[id_], ledger.content.get(str(lineage.attempts[id_].tree))
        )

    others = [member.id for member in ranked if member.id != parent and member.id not in superseded]
    rng, mate = derive_rng(settings.search.seed, attempt, "mate"), None
    if others and rng.random() < chosen.crossover:
        mate = others.pop(int(rng.integers((len(others) + 1) // 2)))
    tries = [child.id for child in brief.tried if child.tree and child.original is None]
    return replace(
        brief,
        tries=tuple(map(exhibit, tries[-SHOWN_TRIES:])),
        inspirations=tuple(
            map(exhibit, islice(_diverse(archive, parent, others), chosen.inspirations))
        ),
        mate=None if mate is None else exhibit(mate),
    )


def _diverse(archive: Archive, parent: int, ranked: list[int]) -> Iterator[int]:
    """The best of the others, and then each time the one farthest from all that are shown."""
    row = {member: index for index, member in enumerate(archive.ids)}
    distances, left = archive.distances(), list(ranked)
    nearest, pick = distances[row[parent]], 0
    while left:
        yield (member := left.pop(pick))
        nearest = np.minimum(nearest, distances[row[member]])
        pick = max(range(len(left)), key=lambda index: nearest[row[left[index]]], default=0)
