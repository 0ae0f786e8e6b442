"""The loop: sample a parent, mutate it, gate and score the child, record it, apply retention."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from archive.ledger import Ledger
from archive.records import Attempt, Failure, Mutation, Purpose, Score, Status
from archive.search import Search, Strategy
from archive.tree import Tree
from dgm.engine.brief import brief_for
from dgm.engine.evaluations import Evaluations
from dgm.engine.jobs import Child, Inbox, Judge, MutationJob, Mutator
from dgm.engine.meter import Meter
from dgm.engine.mix import Mix
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.engine.stops import Stops
from dgm.engine.workers import Workers
from dgm.errors import InputError, RunError
from dgm.settings import Settings

Watcher = Callable[[Search, float], None]
"""Called with the search state and the running time, after each job and a few times a second."""

TICK = 0.25


@dataclass(frozen=True)
class Parts:
    """What differs between the ways in. `briefed` is false for a mutator that reads no brief."""

    strategy: Strategy
    mutator: Mutator | Inbox
    judge: Judge
    meter: Meter | None = None
    briefed: bool = True


@dataclass(frozen=True)
class Plan:
    """An attempt whose parent is chosen."""

    parents: tuple[int, ...]
    saw: int
    job: MutationJob


class Engine:
    """Carries a ledger on from wherever it stands. A new run is a ledger with a pending seed.

    An attempt is planned, then mutating, then pending until its content is scored, then committed.
    A proposal joins them as pending.
    """

    def __init__(self, ledger: Ledger, settings: Settings, parts: Parts, workers: Workers) -> None:
        self._ledger, self._settings, self._parts, self._workers = ledger, settings, parts, workers
        self._window = settings.search.window
        self._inbox = parts.mutator if isinstance(parts.mutator, Inbox) else None
        self._search = Search(
            ledger, parts.strategy, settings.score.direction, settings.search.capacity
        )
        self._lineage = self._search.lineage
        self._evaluations = Evaluations(ledger, parts.judge, workers, settings)
        self._planned: dict[int, Plan] = {}
        self._mutating: set[int] = set()
        self._pending = {mutation.attempt: mutation for mutation in ledger.pending()}
        self._next_id = 1
        self._mix = Mix(settings.mutator, self._lineage)
        self._replay()
        self.stops = Stops(settings, self._lineage, ledger.running_time())

    def run(self, watch: Watcher) -> str | None:
        """Search, assess the winner, and name the stop condition, unless the inbox ran dry."""
        try:
            stopped_by = self._search_until_stopped(watch)
            if not self._lineage.records:
                raise RunError(f"stop.{stopped_by} is too low even to score the seed")
            self._workers.abandon()
            self._assess_winner(watch)
        finally:
            self._workers.abandon()
        return stopped_by

    def _search_until_stopped(self, watch: Watcher) -> str | None:
        while True:
            while attempt := self._next_to_commit():
                self._commit(attempt)
            watch(self._search, self.stops.elapsed)
            reached = self.stops.reached()
            # Without a window, the attempts in flight are already paid for, and may finish.
            if reached and (self._window or not self._workers.busy):
                return reached
            if self.stops.out_of_time():
                return "time"
            spent = self._parts.meter and self._parts.meter.exhausted
            if spent and not self._workers.busy:
                return spent
            if self._inbox and self._inbox.exhausted and not self._pending:
                return None
            if not (reached or spent):
                if not self._inbox:
                    self._start_mutations()
                elif self._take_proposal(self._inbox):
                    continue
            self._workers.collect(TICK)

    def _commit(self, attempt: Attempt) -> None:
        if attempt.id == 0 and attempt.failure:
            logs = [evaluation.log for evaluation in self._ledger.evaluations(attempt.tree or "")]
            raise InputError(explain_seed(attempt.failure, logs[-1]))
        if attempt.id == 0:
            self.stops.start_clock()
        turnover = self._search.record(attempt)
        self._ledger.add_attempt(attempt, turnover, self.stops.elapsed)
        self._mix.add(attempt)
        del self._pending[attempt.id]
        for later in self._released_by(attempt.id):
            self._plan(later)
        if not self.stops.reached():
            self.stops.check_crashes()

    def _next_to_commit(self) -> Attempt | None:
        """A pending attempt that is ready. Looking also starts the evaluations that are missing."""
        if self._window and self.stops.reached():
            return None
        for mutation in self._pending.values():
            if not self.stops.within_budget(mutation.attempt):
                continue
            in_turn = not self._window or mutation.attempt == len(self._lineage.attempts)
            attempt = self._settle(mutation, in_turn)
            if attempt and in_turn:
                return attempt
        return None

    def _settle(self, mutation: Mutation, in_turn: bool) -> Attempt | None:
        """What came of a mutation, or None until its evaluations are in."""
        id_, parents, made = mutation.attempt, mutation.parents, mutation.outcome
        ended = partial(Attempt, id_, parents, title=mutation.title, mutator=mutation.mutator)
        if isinstance(made, Failure):
            return ended(Status.FAILED, None, failure=made)
        if (original := self._lineage.first_with(made)) is not None:
            return ended(Status.DUPLICATE, made, original=original)
        child = self._ledger.content.get(made)
        parent = self._tree_of(parents[0]) if parents else Tree()
        outcome = self._evaluations.get(id_, child, Purpose.SEARCH, range(1), passed=parent)
        if in_turn and isinstance(outcome, Score) and self._must_prove(outcome):
            # The draw that made it a candidate was lucky by selection, so it is left out.
            fresh = range(1, 1 + self._settings.score.repeats)
            outcome = self._evaluations.get(id_, child, Purpose.SEARCH, fresh)
        if isinstance(outcome, Failure):
            return ended(Status.FAILED, made, failure=outcome)
        return outcome and ended(Status.SCORED, made, outcome)

    def _must_prove(self, score: Score) -> bool:
        lineage = self._lineage
        return self._settings.score.noisy and (
            not lineage.records or lineage.direction.better(score, than=lineage.best.score)
        )

    def _take_proposal(self, inbox: Inbox) -> bool:
        saw = len(self._lineage.attempts)
        attempt = saw + len(self._pending)
        has_room = saw and len(self._pending) < self._settings.search.workers
        proposal = has_room and self.stops.within_budget(attempt) and inbox.take(self._search)
        if proposal:
            self._save(attempt, (proposal.parent,), saw, proposal.source, proposal.child)
        return bool(proposal)

    def _start_mutations(self) -> None:
        if self._lineage.records and not self._window:
            self._plan_for_idle_workers()
        for attempt in [attempt for attempt in self._planned if self.stops.within_budget(attempt)]:
            self._mutate(self._planned.pop(attempt))

    def _plan_for_idle_workers(self) -> None:
        open_ = [*self._mutating, *filter(self.stops.within_budget, self._pending)]
        idle = self._settings.search.workers - len(open_)
        while len(self._planned) < idle and self.stops.within_budget(self._next_id):
            self._plan(self._next_id)
            self._next_id += 1

    def _released_by(self, committed: int) -> range:
        """With a window, the attempts that see exactly the ledger up to `committed`."""
        if not self._window:
            return range(0)
        last = committed + self._window
        return range(last if committed else 1, last + 1)

    def _plan(self, attempt: int) -> None:
        if attempt in self._pending or attempt in self._lineage.attempts:
            return
        seed = self._settings.search.seed
        parent = self._search.choose_parent(derive_rng(seed, attempt, "parent"))
        mutator, brief = self._mix.choose(seed, attempt), None
        if self._parts.briefed:
            brief = brief_for(attempt, parent, mutator, self._search, self._ledger, self._settings)
        tree = self._tree_of(parent)
        job = MutationJob(attempt, derive_seed(seed, attempt, "mutate"), tree, brief, mutator)
        parents = (parent, brief.mate.attempt.id) if brief and brief.mate else (parent,)
        self._planned[attempt] = Plan(parents, len(self._lineage.attempts), job)

    def _mutate(self, plan: Plan) -> None:
        job, mutator = plan.job, cast(Mutator, self._parts.mutator)
        save = partial(self._save, job.attempt, plan.parents, plan.saw, job.mutator)
        self._mutating.add(job.attempt)
        self._workers.start(mutator.mutate, job, save)

    def _save(
        self, id_: int, parents: tuple[int, ...], saw: int, by: str, child: Child, took: float = 0.0
    ) -> None:
        tree = child.outcome if isinstance(child.outcome, Tree) else None
        made = child.outcome.hash if isinstance(child.outcome, Tree) else child.outcome
        mutation = Mutation(id_, parents, saw, made, child.title, child.log, took, by)
        self._ledger.add_mutation(mutation, tree)
        self._mutating.discard(id_)
        self._pending[id_] = mutation

    def _replay(self) -> None:
        """Fold the ledger, planning on the way the attempts that a window had released."""
        entries = list(self._ledger.entries())
        for attempt, turnover in entries:
            self._search.replay(attempt, turnover)
            self._mix.add(attempt)
            for later in self._released_by(attempt.id):
                if later >= len(entries):
                    self._plan(later)

    def _assess_winner(self, watch: Watcher) -> None:
        """Score the winner and the seed in ways that steered nothing."""
        score = self._settings.score
        wanted = {Purpose.CONFIRM: score.noisy, Purpose.HOLDOUT: self._parts.judge.has_holdout}
        repeats = range(score.repeats if score.noisy else 1)
        for attempt in (self._lineage.best.id, 0):
            for purpose in filter(wanted.get, wanted):
                self._evaluations.get(attempt, self._tree_of(attempt), purpose, repeats)
        while self._workers.busy:
            self._workers.collect(TICK)
            watch(self._search, self.stops.elapsed)

    def _tree_of(self, attempt: int) -> Tree:
        return self._ledger.content.get(self._lineage.scored[attempt].tree)


def explain_seed(failure: Failure, log: str) -> str:
    """The reason leaves out what the scorer printed, which its author needs to see."""
    message = f"the seed fails at the {failure.stage} stage, so mend it first: {failure.reason}"
    said = [line for line in log.splitlines() if line not in failure.reason][-12:]
    return "\n".join([message, *(f"  | {line[:200]}" for line in said if failure.stage == "score")])
