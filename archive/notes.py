"""Facts about a run as a whole, as typed records.

The ledger keeps each field in a row of its own, under the field's name, and the latest row applies.
So a record may be written with only some of its fields, and the others stay as they were.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict


class Note(BaseModel):
    """A record that `Ledger.read` and `Ledger.write` can keep. Every field has a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class ProblemSource(Note):
    """Says where the problem is, so that a resume can load it again.

    Attributes:
        problem: The path of the problem, or None if it is made of Python functions.
        root: The path of its mutable files.
        mutable_folder: The name by which the setting `mutable` may call that folder.
        overrides: The settings that flags or arguments gave, by dotted name.
        task_versions: For each task of a suite, a hash of everything that affects its trials.
        swarm: Whether outside agents choose the parents and make the children.
        search: An id that tells the jobs of one `dgm.Search` from those of another.
    """

    problem: str | None = None
    root: str | None = None
    mutable_folder: str = ""
    overrides: dict[str, Any] = {}
    task_versions: dict[str, str] = {}
    swarm: bool = False
    search: str | None = None


class Setup(Note):
    """Holds every setting."""

    settings: dict[str, Any] = {}


class ScorerRecord(Note):
    """Describes the scorer with which the run was last started.

    Attributes:
        scorer: The scorer's version, which is a hash of `scorer_files`.
        scorer_files: A hash of each file or setting that makes up the scorer.
        tasks: The ids of its named tasks. A scorer that gives a single score has none.
        holdout_tasks: The ids of its held-out tasks. A single held-out score has an empty id.
        task_marks: By id, a hash of what each searched task asks, which a copy of it would share.
        rescore: The version of a changed scorer that the user accepted. The archive must be scored
            by it before the search goes on.
    """

    scorer: str | None = None
    scorer_files: dict[str, str] = {}
    tasks: tuple[str, ...] = ()
    holdout_tasks: tuple[str, ...] = ()
    task_marks: dict[str, str] = {}
    sandbox: str | None = None
    rescore: str | None = None


class Ending(Note):
    """Says how the run last stopped. One that is `running` with no writer was interrupted.

    One that is `waiting` goes on when an agent outside dgm asks for an attempt, or tells one.
    """

    state: Literal["running", "interrupted", "waiting", "finished", "failed"] = "interrupted"
    stopped_by: str | None = None
    error: str | None = None
    elapsed: float = 0.0


class AcceptedChange(BaseModel):
    """Describes a change that the user allowed in the middle of the run."""

    after_attempt: int
    change: str


class Provenance(Note):
    """Says what made the run's decisions.

    Attributes:
        rules: A hash of the code that made all of them, or None if that changed during the run.
        versions: The versions of dgm, Python and the libraries on which the decisions depend.
        strategy_fingerprints: Hashes of the user's own strategy and allocation, as they were at
            each start and stop.
    """

    rules: str | None = None
    versions: dict[str, str] | None = None
    strategy_fingerprints: tuple[str, ...] = ()
    accepted_changes: tuple[AcceptedChange, ...] = ()


class Carried(NamedTuple):
    """Describes a variant that came from an earlier run, with the id and score it had there."""

    tree: str
    run: str
    id: int
    was_best: bool
    score: float | None
    low: float | None
    high: float | None
    trials: int


class Inheritance(Note):
    """Says what the run began with beside its seed.

    Attributes:
        started_from: The runs and further seeds that the user named.
        reused: By content, how many trials of the search were copied from an earlier run.
        bred_on: The marks, or else the ids, of the tasks that its variants met in earlier runs or
            under an earlier scorer.
        final_tests, tested_on: The final tests of earlier runs, and their held-out tasks.
    """

    started_from: tuple[str, ...] = ()
    carried: tuple[Carried, ...] = ()
    reused: dict[str, int] = {}
    bred_on: tuple[str, ...] = ()
    final_tests: int = 0
    tested_on: tuple[str, ...] = ()


class FinalTest(BaseModel):
    """Describes one final test of a winner beside the seed. It is written as it begins and ends.

    Attributes:
        scorer: The version of the scorer whose trials count, or None if that has never changed.
        earlier: The number of final tests before it, each of which could have claimed a gain.
        pairs: The most pairs of trials that the winner and the seed are to have after it.
        risk: The chance of a false gain that its last look may take, or None until it has ended.
        is_cut_short: Whether a cap on cost or tokens ended it.
    """

    model_config = ConfigDict(frozen=True)

    winner: int
    scorer: str | None = None
    earlier: int = 0
    pairs: int = 0
    risk: float | None = None
    is_cut_short: bool = False


class Testing(Note):
    """Holds the latest final test."""

    final_test: FinalTest | None = None
