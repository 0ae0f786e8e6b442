"""Has an ablation's variants gated and scored, and pays only for trials that no ledger holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from archive.ledger import Ledger
from archive.records import Failure, Purpose, Result, Trial
from archive.tree import Tree
from dgm.engine.jobs import TrialJob, Verdict
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.engine.trials import trial_job
from dgm.errors import InputError, RunError
from dgm.execution.driver import TICK
from dgm.execution.workers import Done, Workers
from dgm.models.meter import OverBudget
from dgm.results.history import History
from dgm.runs.ablation.contrasts import Scores
from dgm.settings.schema import Settings

_RAISE_THE_CAP = "raise the cap to carry the ablation on"


class Block(NamedTuple):
    """A task and a repeat. All variants meet it on one seed, in turn, in a random order."""

    task: str
    repeat: int


@dataclass
class Measurer:
    """The only writer of the ablation's `ledger`.

    Attributes:
        version: of the scorer, under which trials are saved.
        reuses: whether the search's own trials would come out the same, and so cost nothing.
        watch: is told how many trials are done, a few times a second.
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

    @property
    def used(self) -> int:
        """Those saved by an earlier call count too, so that it makes the same choices again."""
        return len(self._charged)

    @property
    def cost(self) -> float:
        return max(self.ledger.spending().cost or 0.0, self.ledger.trial_costs()[0])

    def price(self, trees: Iterable[Tree], blocks: Sequence[Block]) -> int:
        """The trials by which scoring these would raise `used`, at most."""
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
        """One of the winner's trials must come out as it did, or nothing here could be exact."""
        earlier = [t for t in self.history.trials(self._winner.id) if isinstance(t.outcome, Result)]
        if not (self.reuses and earlier):
            return
        job = self._job(self.history.tree(self._winner.id), Block(earlier[0].task, 0))
        self._charged.add(job.key)

        def save_if_same(done: Done) -> None:
            if isinstance(done.result, Verdict):
                _check_same(earlier[0], done.result)
            self._save(done)

        if not self.ledger.trial(job.key, self.version):
            self._carry_out([job], save_if_same)

    def _job(self, tree: Tree, block: Block) -> TrialJob:
        """Without noise its seed is the one that the search used."""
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
        return next(filter(None, (ledger.trial(key, ledger.note("scorer")) for key in keys)), None)

    def _run(self, jobs: list[TrialJob]) -> None:
        for job in (job for job in jobs if job.key not in self._done):
            if free := self._of_search(job):
                self._done[job.key] = free
            elif saved := self.ledger.trial(job.key, self.version):
                self._keep(saved)
        self._carry_out([job for job in jobs if job.key not in self._done], self._save)

    def _carry_out(self, jobs: list[TrialJob], save: Callable[[Done], None]) -> None:
        waiting, running, cap = jobs[::-1], 0, self.settings.stop.cost
        try:
            while waiting or running:
                while waiting and self.workers.idle and not (cap and self.cost >= cap):
                    self.workers.start(waiting.pop())
                    running += 1
                if not running:
                    raise RunError(f"the ablation has spent stop.cost; {_RAISE_THE_CAP}")
                for done in self.workers.collect(TICK):
                    running -= 1
                    save(done)
                    if isinstance(done.result, OverBudget):
                        raise RunError(f"{done.result}; {_RAISE_THE_CAP}")
                self.watch(self.used)
        finally:
            for done in self.workers.abandon():
                save(done)

    def _save(self, done: Done) -> None:
        if isinstance(done.job, TrialJob) and isinstance(done.result, Verdict):
            trial = done.job.finished(done.result, self.version, done.seconds)
            self.ledger.add_trial(trial)
            self._keep(trial)

    def _keep(self, trial: Trial) -> None:
        self._done[trial.key] = trial
        if trial.purpose is not Purpose.GATE:
            self._charged.add(trial.key)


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
