"""The plain data that passes between the parts of a run and into its ledger."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple


class Score(NamedTuple):
    """One finite number, and how far staged scoring went to get it."""

    value: float
    stage: int = 1


class Direction(StrEnum):
    """Which way is better. Nothing else in dgm compares scores."""

    MAXIMIZE = "maximize"
    MINIMIZE = "minimize"

    def key(self, score: Score) -> tuple[int, float]:
        """Sorts from worst to best. Any score of a later stage beats all of an earlier one."""
        return score.stage, self.signed(score.value)

    def better(self, score: Score, than: Score) -> bool:
        return self.key(score) > self.key(than)

    def signed(self, value: float) -> float:
        """The value on an axis where higher is better."""
        return value if self is Direction.MAXIMIZE else -value


class Status(StrEnum):
    SCORED = "scored"
    DUPLICATE = "duplicate"
    FAILED = "failed"


class Purpose(StrEnum):
    """Why a content was evaluated. Only SEARCH steers the run."""

    SEARCH = "search"
    CONFIRM = "confirm"
    HOLDOUT = "holdout"


@dataclass(frozen=True, slots=True)
class Failure:
    """Where an attempt stopped and why. Mutators may read it."""

    stage: str
    reason: str

    @classmethod
    def of(cls, stage: str, error: Exception) -> Failure:
        return cls(stage, f"{type(error).__name__}: {error}"[:2000])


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

    `saw` is the number of attempts that were in the ledger when the parents were chosen, and
    `mutator` names the one that made it, where several share a run.
    """

    attempt: int
    parents: tuple[int, ...]
    saw: int
    outcome: str | Failure
    title: str = ""
    log: str = ""
    seconds: float = 0.0
    mutator: str = ""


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


class Spending(NamedTuple):
    """Totals over calls. The cost is None unless there are calls and all have a price."""

    calls: int
    tokens: int
    cost: float | None


@dataclass(frozen=True, slots=True)
class Evaluation:
    """One scoring of one content. The first for the search also holds the gate's verdict.

    The log may quote the scorer, so no mutator reads it.
    """

    tree: str
    purpose: Purpose
    repeat: int
    seed: int
    scorer: str
    outcome: Result | Failure
    log: str = ""
    seconds: float = 0.0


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

    @property
    def parent(self) -> int | None:
        return self.parents[0] if self.parents else None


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
