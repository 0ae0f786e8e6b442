"""The two kinds of job that the engine hands out, and what it is told of them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

from archive.records import Failure, Purpose, Result
from archive.tree import Tree
from dgm.engine.brief import Brief


@dataclass(frozen=True, slots=True)
class MutationJob:
    """Make a child of `parent`. `seed` is the only randomness that a repeatable mutator uses.

    Attributes:
        parents: the ids of the parent and, in a crossover, of its mate.
        saw: the number of attempts that were in the ledger when they were chosen.
        mutator: whose turn it is, where several share a run.
    """

    attempt: int
    parents: tuple[int, ...]
    saw: int
    seed: int
    parent: Tree
    brief: Brief | None = None
    mutator: str = ""

    @property
    def key(self) -> Hashable:
        return self.attempt


@dataclass(frozen=True, slots=True)
class Child:
    """What a mutator made, or why it made nothing."""

    outcome: Tree | Failure
    title: str = ""
    log: str = ""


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

    @property
    def key(self) -> Hashable:
        """An evaluation belongs to a content, so attempts with equal children share it."""
        return self.tree.hash, self.purpose, self.repeat


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the gate and the scorer made of a variant. `warnings` are for the problem's author."""

    outcome: Result | Failure
    log: str = ""
    warnings: tuple[str, ...] = ()


Job = MutationJob | EvaluationJob


class Mutator(Protocol):
    def mutate(self, job: MutationJob) -> Child:
        """Return a variant's fault as a Failure, and raise only for a fault of the machine."""


class Evaluator(Protocol):
    def evaluate(self, job: EvaluationJob) -> Verdict:
        """Run the gate and, if the variant passes, the scorer. Faults are as for a mutator."""
