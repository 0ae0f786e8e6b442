"""All that a mutator is told of a run. It holds nothing from the scorer's logs or the holdout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from archive.records import Attempt, Estimate, Member, Move, Point, Result
from archive.tree import Tree
from dgm.settings.schema import Settings


@dataclass(frozen=True, slots=True)
class ShownAttempt:
    """Another attempt, with its files."""

    attempt: Attempt
    tree: Tree


class Trace(NamedTuple):
    """What a variant printed in one trial. A scorer with no tasks has one, whose name is empty."""

    variant: int
    task: str
    value: float
    seconds: float
    text: str


class Contrast(NamedTuple):
    """The parent's worst trial of a task, and the best of another member that did better on it."""

    own: Trace
    better: Trace | None


class ChildAndParent(NamedTuple):
    """An attempt beside the parent that it was made from."""

    attempt: Attempt
    parent: Attempt


@dataclass(frozen=True, slots=True)
class Digest:
    """The largest gains, the latest losses, and the latest attempts that left a lesson."""

    worked: tuple[ChildAndParent, ...] = ()
    failed: tuple[ChildAndParent, ...] = ()
    noted: tuple[Attempt, ...] = ()


@dataclass(frozen=True, slots=True)
class ArchiveFiles:
    """A folder to browse, with the members and the attempts that it has files of."""

    tree: Tree
    members: tuple[Attempt, ...]
    attempts: tuple[Attempt, ...]


@dataclass(frozen=True, slots=True)
class Brief:
    """What is known when a parent is chosen.

    Attributes:
        tried: the parent's latest children.
        leaders: the archive's best members.
        contrasts: one for each task that the parent has met, the worst first.
        partner: whom to combine with, if that is the `move`.
        mate: the partner, if it is to count as a second parent.
        tries, inspirations: for a model, the last of `tried`, and members that differ from the
            parent and from each other.
        files: for a mutator that can browse.
        front: some of the variants that no other beats on every objective, with their points.
        hints: those of the user that have not been withdrawn.
        left: the attempts that the budget allows after this one.
        sent_back: why the mutator's last answer to this brief was not taken.
    """

    settings: Settings
    attempt: int
    parent: Member
    result: Result
    best: Member
    tried: tuple[Attempt, ...]
    leaders: tuple[Attempt, ...]
    recent: tuple[Attempt, ...]
    estimate: Estimate | None = None
    contrasts: tuple[Contrast, ...] = ()
    digest: Digest = Digest()
    move: Move = Move.REFINE
    partner: Attempt | None = None
    mate: ShownAttempt | None = None
    tries: tuple[ShownAttempt, ...] = ()
    inspirations: tuple[ShownAttempt, ...] = ()
    files: ArchiveFiles | None = None
    front: tuple[tuple[int, Point], ...] = ()
    hints: tuple[str, ...] = ()
    left: int | None = None
    sent_back: str = ""
