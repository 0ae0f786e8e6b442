"""Has an ablation's variants gated and scored, and pays only for trials that no ledger holds."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from archive.ledger import Ledger
from archive.notes import ScorerRecord
from archive.records import Failure, Purpose, Result, Trial
from archive.spending import Spending
from archive.tree import Tree
from dgm.engine.jobs import TrialJob, Verdict
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.engine.trials import trial_job
from dgm.errors import InputError, RunError
from dgm.execution.driver import drive
from dgm.execution.workers import Done, Workers
from dgm.models.meter import OverBudget
from dgm.results.history import History
from dgm.settings.schema import Settings

Scores = Sequence[float | Failure]
"""A variant has a score, or a failure, for each block."""


class Block(NamedTuple):
    """Names a task and a repeat. All variants meet it on one seed, in turn, in a random order."""

    task: str
    repeat: int


@dataclass
class Measurer:
    """Scores variants block by block. It is the only writer of the ablation's `ledger`.

    Attributes:
        version: the scorer's version, under which trials are saved.
        reuses: whether the search's own trials would come out the same, and so cost nothing.
        watch: a function that is told how many trials are done, a few times a second.
    """

    history: History
    ledger: Ledger
    settings: Settings
    version: str
    reuses: bool
    workers: Workers
    watch: Callable[[int], None]
    _done: dict[object, Trial] = field(default_factory=dict)
    _charged: set[object] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._winner, self._seed = self.history.lineage.best, self.history.tree(0)
        self._spending = Spending(self.ledger)

    @property
    def used(self) -> int:
        """This many trials count against the budget.

        Those saved by an earlier call count too, so that a later call makes the same choices again.
        """
        return len(self._charged)

    @property
    def cost(self) -> float:
        return self._spending.refresh().cost

    def price(self, trees: Iterable[Tree], blocks: Sequence[Block]) -> int:
        """Return the most by which scoring these trees on these blocks would raise `used`."""
        jobs = {(j := self._job(*each)).key: j for each in product(trees, blocks)}
        return sum(not (key in self._done or self._of_search(job)) for key, job in jobs.items())

    def scores(self, trees: Sequence[Tree], blocks: Sequence[Block]) -> list[Scores]:
        gates = {tree.hash: self._gate_job(tree) for tree in trees}
        self._run([job for job in gates.values() if not self._has_passed(job.tree)])
        refusals = {
            name: trial.outcome
            for name, job in gates.items()
            if (trial := self._done.get(job.key)) and isinstance(trial.outcome, Failure)
        }
        passed = [job.tree for name, job in gates.items() if name not in refusals]
        self._run([job for block in blocks for job in self._in_turn(passed, block)])
        return [
            [refusals.get(tree.hash) or self._score(self._job(tree, block)) for block in blocks]
            for tree in trees
        ]

    def check_scorer(self) -> None:
        """Check that one of the winner's trials comes out as it did, which reuse depends on."""
        earlier = [t for t in self.history.trials(self._winner.id) if isinstance(t.outcome, Result)]
        if not (self.reuses and earlier):
            return
        content = self.history.ledger.content
        job = self._job(content.get(self._winner.tree), Block(earlier[0].task, 0)).loaded(content)
        self._charged.add(job.key)

        def save_if_same(done: Done) -> None:
            if isinstance(done.result, Verdict):
                _check_same(earlier[0], done.result)
            self._save(done)

        if not self.ledger.trial(job.key, self.version):
            self._carry_out([job], save_if_same)

    def _job(self, tree: Tree, block: Block) -> TrialJob:
        """Make the job for one trial.

        Without noise, it has the random seed that the search used.
        """
        job = trial_job(self.settings, self._attempt(tree), tree, self._seed, task=block.task)
        drawn = derive_seed(self.settings.search.seed, "ablation", *block)
        seed = drawn if self.settings.score.noisy else job.seed
        return replace(job, purpose=Purpose.CONFIRM, repeat=block.repeat, seed=seed)

    def _gate_job(self, tree: Tree) -> TrialJob:
        return trial_job(self.settings, self._attempt(tree), tree, self._seed, Purpose.GATE)

    def _attempt(self, tree: Tree) -> int:
        return 0 if tree.hash == self._seed.hash else self._winner.id

    def _has_passed(self, tree: Tree) -> bool:
        return tree.hash in (self._seed.hash, self._winner.tree)

    def _in_turn(self, trees: list[Tree], block: Block) -> list[TrialJob]:
        order = derive_rng(self.settings.search.seed, "ablation order", *block)
        return [self._job(trees[at], block) for at in order.permutation(len(trees))]

    def _score(self, job: TrialJob) -> float | Failure:
        if isinstance(outcome := self._done[job.key].outcome, Failure):
            return outcome
        if outcome.score.stage < self._winner.score.stage:
            return Failure("score", f"it gets no further than stage {outcome.score.stage}")
        return outcome.score.value

    def _of_search(self, job: TrialJob) -> Trial | None:
        if not self.reuses or job.purpose is Purpose.GATE:
            return None
        ledger = self.history.ledger
        keys = [replace(job, purpose=each).key for each in (Purpose.SEARCH, Purpose.CONFIRM)]
        return next(
            filter(None, (ledger.trial(key, ledger.read(ScorerRecord).scorer) for key in keys)),
            None,
        )

    def _run(self, jobs: list[TrialJob]) -> None:
        for job in (job for job in jobs if job.key not in self._done):
            if free := self._of_search(job):
                self._done[job.key] = free
            elif saved := self.ledger.trial(job.key, self.version):
                self._keep(saved)
        self._carry_out([job for job in jobs if job.key not in self._done], self._save)

    def _carry_out(self, jobs: list[TrialJob], save: Callable[[Done], None]) -> None:
        drive(_Batch(self, deque(jobs), save), self.workers)

    def _save(self, done: Done) -> None:
        if isinstance(done.job, TrialJob) and isinstance(done.result, Verdict):
            trial = done.job.finished(done.result, self.version, done.seconds)
            self.ledger.add_trial(trial)
            self._keep(trial)

    def _keep(self, trial: Trial) -> None:
        self._done[trial.key] = trial
        if trial.purpose is not Purpose.GATE:
            self._charged.add(trial.key)


@dataclass
class _Batch:
    """Hands the driver a fixed list of jobs, as far as the cap on cost allows."""

    measurer: Measurer
    waiting: deque[TrialJob]
    save: Callable[[Done], None]
    running: int = 0
    refusal: str = ""

    def is_over(self) -> bool:
        self.measurer.watch(self.measurer.used)
        if self.waiting and not self.running and self._is_spent():
            self.refusal = "the ablation has spent stop.cost"
        if self.refusal:
            raise RunError(f"{self.refusal}; raise the cap to carry the ablation on")
        return not (self.waiting or self.running)

    def ask(self) -> TrialJob | None:
        if not self.waiting or self._is_spent():
            return None
        self.running += 1
        return self.waiting.popleft()

    def is_waiting(self) -> bool:
        return bool(self.running)

    def tell(self, done: Done) -> None:
        self.running -= 1
        self.save(done)
        if isinstance(done.result, OverBudget):
            self.refusal = str(done.result)

    def halt(self) -> None:
        self.waiting.clear()

    def _is_spent(self) -> bool:
        cap = self.measurer.settings.stop.cost
        return bool(cap and self.measurer.cost >= cap)


def _check_same(then: Trial, now: Verdict) -> None:
    assert isinstance(then.outcome, Result)
    if isinstance(now.outcome, Failure):
        raise InputError(f"the winner now fails at {now.outcome.stage}: {now.outcome.reason}")
    old, new = then.outcome.score.value, now.outcome.score.value
    if not math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12):
        raise InputError(
            f"the winner scored {old:.10g}{f' on {then.task}' * bool(then.task)} and now scores "
            f"{new:.10g}. Give the run's own scorer, or set score.noisy=true if it varies."
        )
