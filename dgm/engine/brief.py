"""All that a mutator is told of a run. It holds nothing from the scorer's logs or the holdout."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from archive.records import Attempt, Estimate, Member, Move, Observation, Point, Result
from archive.tree import Tree
from dgm.settings.schema import Settings


@dataclass(frozen=True, slots=True)
class ShownAttempt:
    """Another attempt, with its files and those from which its diff starts, if not the parent's."""

    attempt: Attempt
    tree: Tree
    base: Tree | None = None
    feedback: str = ""


class Trace(NamedTuple):
    """What a variant printed in one trial. A scorer with no tasks has one, whose name is empty."""

    variant: int
    task: str
    value: float
    seconds: float
    text: str
    feedback: str = ""


class Contrast(NamedTuple):
    """The parent's worst trial of a task, and the best of another member that did better on it."""

    own: Trace
    better: Trace | None
    is_failure: bool = False
    teaches: bool = False


class Effect(StrEnum):
    """What a change did to the score, as far as the trials so far can tell."""

    GAIN = "better"
    LOSS = "worse"
    TIE = "no change"
    UNDECIDED = "undecided"


class Change(NamedTuple):
    """An attempt beside the parent that it was made from.

    Attributes:
        estimate: what its score rests on, unless that is exact.
        mean: the plain mean of its own trials, if it has tasks.
        aimed: its trial of a failure that its mutator was shown.
    """

    attempt: Attempt
    parent: Attempt
    effect: Effect | None = None
    estimate: Estimate | None = None
    aimed: Observation | None = None
    mean: float | None = None


@dataclass(frozen=True, slots=True)
class Digest:
    """The largest gains, the latest losses and open cases, and the latest that left a lesson."""

    worked: tuple[Change, ...] = ()
    failed: tuple[Change, ...] = ()
    undecided: tuple[Change, ...] = ()
    noted: tuple[Attempt, ...] = ()


@dataclass(frozen=True, slots=True)
class ArchiveFiles:
    """A folder to browse, with the members and the attempts that it has files of."""

    tree: Tree
    members: tuple[Attempt, ...]
    attempts: tuple[Attempt, ...]


@dataclass(frozen=True, slots=True)
class Tuned:
    """Says what tuning has found about the parent's numbers.

    Attributes:
        untuned: the variant that a mutator made, of which the parent may be a tuned copy.
        changes: the numbers in which the two differ, in words.
        idle, breaking: the names of numbers that had no effect, or that only broke the program.
    """

    untuned: Attempt
    attempts: int
    continued: int
    changes: str
    idle: tuple[str, ...]
    breaking: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Brief:
    """What is known when a parent is chosen.

    Attributes:
        tried: the parent's latest children.
        leaders: the archive's best members.
        ancestry: the latest changes that led to the parent, oldest first.
        contrasts: one for each task that the parent has met, with the failures to show first.
        approach: the item of a plan that this attempt is to take up.
        toolbox: what a variant can use on this machine, in words.
        partner: whom to combine with, if that is the `move`.
        mate: the partner, if it is to count as a second parent.
        tries, inspirations: for a model, the last of `tried`, and members that differ from the
            parent and from each other.
        files: for a mutator that can browse.
        front: some of the variants that no other beats on every objective, with their points.
        hints: those of the user that have not been withdrawn.
        left: the attempts that the budget allows after this one.
        kept: the size of each file that the child will find in $DGM_KEEP, or None if the brief is
            not to speak of that folder.
        sent_back: why the mutator's last answer to this brief was not taken.
    """

    settings: Settings
    attempt: int
    parent: Member
    result: Result
    best: Member
    tried: tuple[Change, ...]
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
    ancestry: tuple[Change, ...] = ()
    approach: str = ""
    toolbox: str = ""
    tuned: Tuned | None = None
    kept: tuple[tuple[str, int], ...] | None = None
