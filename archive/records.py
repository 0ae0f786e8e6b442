"""The plain data that passes between the parts of a run and into its ledger."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from archive.rounding import is_same, less


class Score(NamedTuple):
    """One finite number, and how far staged scoring went to get it."""

    value: float
    stage: int = 1


PARTIAL = 0
"""The stage of a score that rests on only the first few tasks, which any full score beats."""
OUTDATED = -1
"""The stage of a score that an earlier version of the scorer gave, which any other score beats."""


class Direction(StrEnum):
    """Which way is better. Nothing else in dgm compares scores."""

    MAXIMIZE = "maximize"
    MINIMIZE = "minimize"

    def key(self, score: Score) -> tuple[int, float]:
        """Sorts from worst to best. Any score of a later stage beats all of an earlier one."""
        return score.stage, self.signed(score.value)

    def better(self, score: Score, than: Score) -> bool:
        """Return whether a score beats another by more than rounding."""
        is_ahead = self.key(score) > self.key(than)
        return is_ahead and (score.stage > than.stage or not is_same(score.value, than.value))

    def gain(self, own: float, other: float) -> float:
        """Return by how much a score is better than another. Rounding is no gain."""
        return less(*self.in_order(own, other))

    def in_order(self, own: float, other: float) -> tuple[float, float]:
        """Return two scores so that the first less the second is what `own` gains on `other`."""
        return (own, other) if self is Direction.MAXIMIZE else (other, own)

    def signed(self, value: float) -> float:
        """The value on an axis where higher is better."""
        return value if self is Direction.MAXIMIZE else -value


class Status(StrEnum):
    SCORED = "scored"
    DUPLICATE = "duplicate"
    FAILED = "failed"


class Purpose(StrEnum):
    """Why a trial was run. Only SEARCH steers the run.

    GATE is the gate alone. It is apart from the first trial only where the scorer has tasks.
    """

    GATE = "gate"
    SEARCH = "search"
    CONFIRM = "confirm"
    HOLDOUT = "holdout"


class Move(StrEnum):
    """The kind of change that a brief asks for, or that dgm makes itself with no model."""

    REFINE = "refine"
    COMBINE = "combine"
    EXPLORE = "explore"
    PLAN = "plan"
    TUNE = "tune"
    CONTINUE = "continue"


TUNING_MOVES = (Move.TUNE, Move.CONTINUE)
"""These attempts change only numbers, or nothing. They count towards `stop.tune`."""


class Origin(StrEnum):
    """Where a variant came from that the user gave, and that no mutator of the run made."""

    ADDED = "added"
    SEED = "seed"
    CARRIED = "carried"


Point = tuple[float, ...]
"""A value for each of a run's objectives, signed so that higher is better."""


@dataclass(frozen=True, slots=True)
class Failure:
    """Where an attempt stopped and why. Mutators may read it."""

    stage: str
    reason: str

    @classmethod
    def of(cls, stage: str, error: Exception) -> Failure:
        return cls(stage, f"{type(error).__name__}: {error}"[:2000])


MAX_FEEDBACK = 20_000
"""Characters."""


@dataclass(frozen=True, slots=True)
class Result:
    """What a scorer said of a variant. `behavior_names` is empty unless it gave that as a dict."""

    score: Score
    metrics: Mapping[str, Any] = field(default_factory=dict)
    behavior: tuple[float, ...] = ()
    cases: Mapping[str, float | None] = field(default_factory=dict)
    feedback: str = ""
    behavior_names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Mutation:
    """A finished mutation: the hash of the child's tree, or why there is no child.

    Attributes:
        attempts_before: how many attempts were in the ledger when the parents were chosen.
        progress: the share of the budget that was used by then.
        mutator: the one that made it, where several share a run.
        move: what its brief asked for, if it had one.
        lesson: what the mutator wants later ones to know.
    """

    attempt: int
    parents: tuple[int, ...]
    attempts_before: int
    outcome: str | Failure
    title: str = ""
    log: str = ""
    seconds: float = 0.0
    mutator: str = ""
    progress: float = 0.0
    move: Move | None = None
    lesson: str = ""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """One request to a model, whether or not it was answered.

    Attributes:
        purpose: who asked: `mutate`, `critic`, `reproduce`, or a Purpose of scoring.
        request: the JSON body that was sent, with the prompt in `messages`.
        reply: the assistant's message as JSON, with its text in `content`; empty after an error.
        cost: in the unit of the model's price, or None if it has no price.
        details: further facts as JSON values, such as the `status` and the `cached_tokens`.
    """

    attempt: int
    purpose: str
    model: str
    request: Mapping[str, Any]
    reply: Mapping[str, Any]
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    seconds: float = 0.0
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Trial:
    """A trial is one content on one task, once. A single score's task has an empty name.

    Attributes:
        log: all that was printed. It may quote the scorer, so no mutator reads it.
        trace: what the variant alone printed, and what the scorer gave as its trace.
        embedding: a model's vector for the content, as little-endian 32-bit floats.
        rival: the attempt that it was measured beside, as one of a pair, or else 0.
        kept: the hash of $DGM_KEEP as the trial left it, if it changed that and that was stored.
    """

    tree: str
    purpose: Purpose
    repeat: int
    seed: int
    scorer: str
    outcome: Result | Failure
    log: str = ""
    seconds: float = 0.0
    task: str = ""
    rival: int = 0
    cost: float | None = None
    trace: str = ""
    embedding: bytes | None = None
    kept: str = ""

    @property
    def key(self) -> tuple[str, Purpose, str, int, int]:
        return self.tree, self.purpose, self.task, self.rival, self.repeat


@dataclass(frozen=True, slots=True)
class Attempt:
    """A line of the ledger. It is small, since a run keeps all of them in memory.

    A scored attempt has a `score`, a failed one a `failure`, and a duplicate an `original`.
    """

    id: int
    parents: tuple[int, ...]
    status: Status
    tree: str | None
    score: Score | None = None
    failure: Failure | None = None
    original: int | None = None
    title: str = ""
    mutator: str = ""
    move: Move | None = None
    lesson: str = ""
    origin: Origin | None = None

    @property
    def parent(self) -> int | None:
        return self.parents[0] if self.parents else None

    @property
    def is_tuned(self) -> bool:
        return self.move in TUNING_MOVES


@dataclass(frozen=True, slots=True)
class Member:
    """A scored attempt, and so one that passed the gate and may be in the archive."""

    id: int
    tree: str
    score: Score


@dataclass(frozen=True, slots=True)
class Eviction:
    """The end of a membership, and the reason that the ledger keeps for it."""

    member: int
    reason: str


@dataclass(frozen=True, slots=True)
class ArchiveChange:
    """What one attempt did to the archive: who came in, and then who went out."""

    admitted: int | None = None
    evictions: tuple[Eviction, ...] = ()


class Estimate(NamedTuple):
    """A variant's mean over all tasks, with a 95% interval if one can be given."""

    score: Score
    low: float | None
    high: float | None
    trials: int


def margin_of(estimate: Estimate | None) -> float:
    """Return half the width of a score's interval. It is endless if no interval can be given."""
    if estimate is None:
        return 0.0
    is_open = estimate.low is None or estimate.high is None
    return math.inf if is_open else ((estimate.high or 0) - (estimate.low or 0)) / 2


class Observation(NamedTuple):
    """A trial as the search counts it: one that failed has a bad score, and no point."""

    attempt: int
    task: str
    repeat: int
    value: float
    point: Point = ()


@dataclass(frozen=True, slots=True)
class Update:
    """What a step found out about scores.

    Attributes:
        step: its number, or None for what was found between steps.
        spent: the trials that it used.
        best: the winner from now on, where that is not simply the best score.
        scorer: the new version of the scorer, if all earlier scores are now outdated.
        points: new estimates of the objectives, by variant.
        checked: the variant of each trial that was repeated to see whether scores vary.
        found_noise: whether scores are known to vary from now on.
        probes: the trials that only teach mutators, and count towards no score.
        kept: by variant, the hash of the folder that its children inherit from now on.
    """

    step: int | None = None
    spent: int = 0
    observations: tuple[Observation, ...] = ()
    estimates: Mapping[int, Estimate] = field(default_factory=dict)
    best: int | None = None
    scorer: str | None = None
    points: Mapping[int, Point] = field(default_factory=dict)
    checked: tuple[int, ...] = ()
    found_noise: bool = False
    probes: tuple[Observation, ...] = ()
    kept: Mapping[int, str] = field(default_factory=dict)


class Commit(NamedTuple):
    """One event of the ledger: an attempt, an update of scores, or both."""

    attempt: Attempt | None
    change: ArchiveChange = ArchiveChange()
    update: Update | None = None

    @property
    def step(self) -> int | None:
        return self.update.step if self.update else self.attempt.id if self.attempt else None

    @property
    def spent(self) -> int:
        if self.update:
            return self.update.spent
        return int(bool(self.attempt and self.attempt.tree and self.attempt.original is None))


class BudgetLeft(NamedTuple):
    """Says what the budget allowed when a step was decided.

    Attributes:
        next_attempt: The id for a new child, or None if no more children may be made.
        trials: How many more trials the search may use, or None for any number.
        pace: The trials to spend for each child, so that the attempts and the trials end together.
        is_late: Whether what is left should go to choosing the winner.
        progress: The share that is used of the nearest limit, the attempts included.
        children: How many children the mutator and the tuner have been asked for.
        unpaced_trials: The trials that don't count towards the pace of new children. They are the
            first trials of the user's own variants, and those copied from an earlier run.
        may_mutate, may_tune: Whether the mutator may make that child, and whether the tuner may.
    """

    next_attempt: int | None
    trials: int | None = None
    pace: float = 1.0
    is_late: bool = False
    progress: float = 0.0
    children: int = 0
    unpaced_trials: int = 0
    may_mutate: bool = True
    may_tune: bool = False


class Decision(NamedTuple):
    """Describes a step: make the child `attempt` from `parent`, or with no parent try it again.

    Attributes:
        tasks: The tasks to run first, and `repeat` counts the earlier trials on them.
        trials: The most trials that the step may use.
        steps_before: The number of steps that had been committed when it was decided.
        is_given: Whether the user gave the child.
        spare: The further trials that it may use to see whether scores vary, and to race if so.
        probes: The tasks that the child also meets, in trials that count towards no score.
        tuning: How dgm makes the child itself, if no mutator does.
    """

    attempt: int
    parent: int | None = None
    tasks: tuple[str, ...] = ()
    repeat: int = 0
    trials: int = 1
    step: int = 0
    steps_before: int = 0
    left: BudgetLeft = BudgetLeft(None)
    is_given: bool = False
    spare: int = 0
    probes: tuple[str, ...] = ()
    tuning: Move | None = None
