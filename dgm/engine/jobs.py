"""The two kinds of job that the engine hands out, and what it is told of them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from archive.records import OUTDATED, Call, Failure, Mutation, Purpose, Result, Score, Trial
from archive.store import ContentStore
from archive.tree import Tree
from dgm.engine.brief import Brief
from dgm.tuning.experiments import Experiments


@dataclass(frozen=True, slots=True)
class MutationJob:
    """Make a child of `parent`. `seed` is the only randomness that a repeatable mutator uses.

    Attributes:
        parents: the ids of the parent and, in a crossover, of its mate.
        attempts_before: the number of attempts that were in the ledger when they were chosen.
        mutator: whose turn it is, where several share a run.
        progress: the share of the budget that was used by then.
        known: by id, the variants that the child should not resemble, if that is checked.
        earlier: the calls to a model that this attempt had paid for when the run was stopped.
        inherits: the hash of the files that the parent has kept for its children.
        tuning: what the tuner needs, if it is to make the child and no other mutator.
    """

    attempt: int
    parents: tuple[int, ...]
    attempts_before: int
    seed: int
    parent: Tree
    brief: Brief | None = None
    mutator: str = ""
    progress: float = 0.0
    known: Mapping[int, Tree] = field(default_factory=dict)
    earlier: tuple[Call, ...] = ()
    inherits: str = ""
    tuning: Experiments | None = None

    @property
    def key(self) -> Hashable:
        return self.attempt

    def finished(self, child: Child, seconds: float) -> Mutation:
        made = child.outcome.hash if isinstance(child.outcome, Tree) else child.outcome
        what = (
            self.attempt,
            self.parents,
            self.attempts_before,
            made,
            child.title,
            child.log,
            seconds,
        )
        move = self.brief.move if self.brief else self.tuning.move if self.tuning else None
        return Mutation(*what, self.mutator, self.progress, move, child.lesson)


@dataclass(frozen=True, slots=True)
class Child:
    """Holds what a mutator made, or why it made nothing.

    A child that was `disturbed` by a signal or by a pause of the machine is made once more.
    """

    outcome: Tree | Failure
    title: str = ""
    log: str = ""
    lesson: str = ""
    disturbed: bool = False


@dataclass(frozen=True, slots=True)
class TrialJob:
    """Score a variant once. The gate goes first, unless there is a `task`: then it has been passed.

    Attributes:
        attempt: the one that is charged for calls to models, and 0 for the seed.
        passed: a relative that is through the gate. Only what differs is parsed and searched again.
        alone: whether no other job may run meanwhile, since it measures a time.
        bar: the variant is audited if its score beats this. With None it is not.
        inherited: the files that `tree` inherits. They are loaded only when the job is handed out.
    """

    attempt: int
    tree: Tree
    passed: Tree
    purpose: Purpose
    repeat: int
    seed: int
    task: str = ""
    rival: int = 0
    alone: bool = False
    bar: Score | None = None
    inherited: Tree = field(default_factory=Tree)

    def loaded(self, content: ContentStore) -> TrialJob:
        """Return the job with the files that its variant inherits."""
        key = self.tree.inherited
        return replace(self, inherited=content.kept(key)) if key else self

    @property
    def key(self) -> tuple[str, Purpose, str, int, int]:
        """A trial belongs to a content, so attempts with equal children share it."""
        return self.tree.hash, self.purpose, self.task, self.rival, self.repeat

    def finished(self, verdict: Verdict, scorer: str, seconds: float) -> Trial:
        """Return the trial. Only one of the search keeps its trace, which a mutator may read."""
        drawn = self.tree.hash, self.purpose, self.repeat, self.seed, scorer
        v, trace = verdict, verdict.trace if self.purpose is Purpose.SEARCH else ""
        return Trial(
            *drawn, v.outcome, v.log, seconds, self.task, self.rival, v.cost, trace, v.embedding
        )


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the gate and the scorer made of a variant, as for a Trial.

    `warnings` are for the problem's author. One that was `disturbed` by a signal or by a pause of
    the machine may not be the variant's own doing. `audit_seconds` is no part of the trial's time.
    `kept` is $DGM_KEEP as the trial left it, if that differs from what it found there.
    """

    outcome: Result | Failure
    log: str = ""
    warnings: tuple[str, ...] = ()
    cost: float | None = None
    trace: str = ""
    embedding: bytes | None = None
    disturbed: bool = False
    audit_seconds: float = 0.0
    kept: Tree | None = None


ANY_SCORE = Score(0.0, OUTDATED - 1)
"""This is the bar that every score beats."""
NO_JOB = TrialJob(0, Tree(), Tree(), Purpose.SEARCH, 0, 0)
"""For a box that is opened with no variant in it."""
PASSED = Result(Score(0.0))
"""The outcome of the gate alone, for a variant that passes it."""


@dataclass(frozen=True)
class ScorerFacts:
    """What the engine knows of the scorer.

    Attributes:
        files: a hash of each thing that makes up its `version`.
        tasks: their ids, or none for a scorer that gives one score.
        holdout: the ids of held-out tasks. A function `holdout` is one, with an empty id.
        marks: by id, a hash of what each task asks, which a copy under another id would share.
        teaching: the ids of tasks whose answers mutators may see, and which rank no variant.
    """

    version: str = "in process"
    files: Mapping[str, str] = field(default_factory=dict)
    tasks: tuple[str, ...] = ()
    holdout: tuple[str, ...] = ()
    marks: Mapping[str, str] = field(default_factory=dict)
    teaching: tuple[str, ...] = ()


Job = MutationJob | TrialJob


class Mutator(Protocol):
    def mutate(self, job: MutationJob) -> Child:
        """Return a variant's fault as a Failure, and raise only for a fault of the machine."""


class Evaluator(Protocol):
    def evaluate(self, job: TrialJob) -> Verdict:
        """Run the gate and, if the variant passes, the scorer. Faults are as for a mutator."""
