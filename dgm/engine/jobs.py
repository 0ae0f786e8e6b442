"""The two kinds of work that the engine hands out, and the parts that do them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from archive.records import Failure, Purpose, Result
from archive.search import Search
from archive.tree import Tree
from dgm.engine.brief import Brief


@dataclass(frozen=True, slots=True)
class MutationJob:
    """Make a child of `parent`. `seed` is the only randomness that a repeatable mutator uses.

    Where several mutators share a run, `mutator` names the one whose turn it is.
    """

    attempt: int
    seed: int
    parent: Tree
    brief: Brief | None
    mutator: str = ""


@dataclass(frozen=True, slots=True)
class Child:
    """What a mutator made, or why it made nothing."""

    outcome: Tree | Failure
    title: str = ""
    log: str = ""


@dataclass(frozen=True, slots=True)
class Proposal:
    """A child that was made elsewhere. The ledger keeps `source` as the name of its mutator."""

    parent: int
    child: Child
    source: str


@dataclass(frozen=True, slots=True)
class EvaluationJob:
    """Score a variant. `passed` is a relative that is through the gate, if there is one.

    Only what differs from `passed` needs to be parsed and searched again. `attempt` is the one
    that is charged for calls to models, and 0 for the seed.
    """

    attempt: int
    tree: Tree
    passed: Tree
    purpose: Purpose
    repeat: int
    seed: int


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the gate and the scorer made of a variant."""

    outcome: Result | Failure
    log: str = ""


class Mutator(Protocol):
    def mutate(self, job: MutationJob) -> Child:
        """Return a variant's fault as a Failure, and raise only for a fault of the machine."""


@runtime_checkable
class Inbox(Protocol):
    """Stands in for the sampler and the mutator when others choose the parents."""

    @property
    def exhausted(self) -> bool:
        """Whether no further proposal will come."""

    def take(self, search: Search) -> Proposal | None:
        """The next proposal, if one is waiting. Its parent is a member of the archive."""


class Judge(Protocol):
    @property
    def fingerprint(self) -> str:
        """Names the version of the scorer."""

    @property
    def has_holdout(self) -> bool: ...

    def evaluate(self, job: EvaluationJob) -> Verdict:
        """Run the gate and, if the variant passes, the scorer."""
