"""Numbers the steps of a search, and after a resume finds again those that were open."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from archive.records import BudgetLeft, Commit, Decision, Mutation, Origin
from archive.tree import Tree
from dgm.engine.allocations.base import FIRST_TRIALS, SEED_TRIALS
from dgm.engine.briefing.briefer import Briefer
from dgm.engine.budget import Budget
from dgm.engine.jobs import MutationJob
from dgm.engine.loop import Loop
from dgm.engine.mix import choose_mutator
from dgm.engine.seeds import derive_seed
from dgm.engine.steering import Offer, unused_offers
from dgm.engine.trials import TrialRunner
from dgm.errors import InputError

TUNER = "tune"
"""The history gives this as the mutator of a tuning attempt."""
RECENT = 100
"""A new child is compared with at most this many children of its parent."""

Plan = tuple[Decision, MutationJob | Mutation | None]
"""A decision, with the job that makes its child, or the child itself, or None for a retry."""


class Agenda:
    """Keeps the steps that are decided and not yet committed.

    With a window, step i is decided when exactly the steps up to i - window have been committed.
    The user's variants go before any other step.

    Args:
        briefs: Whether the mutator reads a brief.
        records: Whether to store each decision. It is always stored if it cannot be made again from
            the commits alone, because it depends on the trials that are left or still open. A
            model's turns with a tool are likewise of use only with the same decision.
    """

    def __init__(
        self, runner: TrialRunner, loop: Loop, budget: Budget, briefs: bool, records: bool
    ) -> None:
        self._runner, self._loop, self._budget = runner, loop, budget
        self._ledger, self._state, stop = runner.ledger, runner.state, runner.settings.stop
        self._briefer = Briefer(runner, loop.tuning) if briefs else None
        self._records = (
            records
            or loop.estimator.revises
            or bool(stop.trials or stop.cost or stop.tokens or stop.tune or runner.scorer.teaching)
            or runner.settings.mutator.may_use_tools
        )
        self._begun = self._ledger.unfinished_callers()
        self._open: dict[int, Decision] = {}
        self._planned: dict[int, Plan] = {}
        self._offers: deque[Offer] = deque(unused_offers(runner.ledger))
        self.committed = self.next_attempt = self._next_step = 0

    def replay(self, breeds: bool, scorer: str | None) -> list[tuple[Decision, Mutation]]:
        """Apply the ledger's commits, and return the children that were saved and not yet scored.

        Each open step is planned again at the point where it was first decided, so that it gets
        the same brief. No step is decided from scores that `scorer` has not given yet.
        """
        commits, recorded = list(self._ledger.commits()), self._ledger.decisions()
        pending = {mutation.attempt: mutation for mutation in self._ledger.pending()}
        done = {commit.step for commit in commits}
        still_open = [decision for decision in recorded if decision.step not in done]
        unrecorded = pending.keys() - {d.attempt for d in still_open if d.parent is not None}
        self._number_after(
            steps={*done, *(decision.step for decision in still_open), *unrecorded},
            attempts={*(c.attempt.id for c in commits if c.attempt), *pending}
            | {decision.attempt for decision in still_open},
        )
        decided_after = defaultdict(list)
        for decision in recorded:
            if decision.tuning:
                self._budget.add_tuned(decision.attempt)
            decided_after[decision.steps_before].append(decision)
        last = max((decision.steps_before for decision in recorded), default=0)
        since = max((n for n, c in enumerate(commits) if c.update and c.update.scorer), default=0)
        for index, commit in enumerate(commits):
            self.close(self._state.apply(commit))
            for decision in decided_after.pop(self.committed, ()):
                self._open[decision.step] = decision
                if decision.step not in done and decision.attempt not in pending:
                    self._plan(decision)
            if (
                breeds
                and self.committed >= last
                and index >= since
                and self._state.scorer == scorer
            ):
                self.fill_window()
        if self._state.scorer != scorer:
            return []
        for attempt in sorted(unrecorded):
            self.adopt(pending[attempt], step=attempt)
        made = [self._open[step] for step in sorted(self._open.keys() - self._planned.keys())]
        return [(decision, pending[decision.attempt]) for decision in made]

    def left(self, for_a_child: bool = True) -> BudgetLeft:
        left = self._budget.left(self.next_attempt if for_a_child else None, self._open.values())
        if self._runner.settings.search.window and not self._records:
            # A decision that is not stored may not depend on the clock, or on which jobs ended.
            return left._replace(progress=self._budget.share_of_attempts(self.next_attempt))
        return left

    def decide(self) -> bool:
        """Plan one more step, and return whether the budget and the allocation had one."""
        left, decision = self.left(), self._next_offer()
        # Parents are chosen once the user's variants are in. A window has its own rule.
        if not decision and (self._runner.settings.search.window or not self.awaits_offers()):
            decision = self._loop.decide(self._next_step, left, self._open.values())
        if not decision:
            return False
        step = self._take_step(makes_child=decision.parent is not None)
        decision = decision._replace(step=step, steps_before=self.committed, left=left)
        if decision.tuning:
            self._budget.add_tuned(decision.attempt)
        if self._records or decision.tuning:
            self._ledger.add_decision(decision)
        self._open[step] = decision
        self._plan(decision)
        return True

    def fill_window(self) -> None:
        window = self._runner.settings.search.window
        while window and self._next_step < self.committed + window and self.decide():
            pass

    @property
    def first_planned(self) -> int | None:
        """The number of the step to begin next, or None if none is planned."""
        return next(iter(self._planned), None)

    def step_of(self, attempt: int) -> int:
        """Return the number of the planned step that makes this attempt, or -1."""
        plans = self._planned.items()
        return next((n for n, (d, child) in plans if child and d.attempt == attempt), -1)

    def begin(self, step: int) -> Plan | None:
        """Hand out a planned step. It stays open until it is closed."""
        return self._planned.pop(step, None)

    def close(self, commit: Commit) -> None:
        self._budget.charge(commit)
        if commit.step is not None:
            self._open.pop(commit.step, None)
            self.committed += 1

    def add_offer(self, offer: Offer) -> None:
        self._offers.append(offer)

    def awaits_offers(self, step: int = 0) -> bool:
        """Return whether a variant of the user's is yet to be scored, in this step or later."""
        if not (self._offers or self._budget.has_given):
            return False
        is_open = any(each.is_given and each.step >= step for each in self._open.values())
        return is_open or self._next_offer() is not None

    @property
    def has_room(self) -> bool:
        """Whether the budget allows one more child from outside."""
        left = self.left()
        return bool(left.next_attempt and self._loop.first_look(left.next_attempt, left))

    def adopt(self, mutation: Mutation, step: int | None = None) -> Decision:
        """Open a step for a child that exists. A child is scored even if the budget is short."""
        id_, is_given = mutation.attempt, bool(mutation.origin)
        tasks = (
            self._first_count(str(mutation.outcome), id_) if is_given or not id_ else FIRST_TRIALS
        )
        decision = self._loop.first_look(id_, self.left(), tasks)
        if not decision and id_ == 0:
            raise InputError("stop.trials is too low even to score the seed; raise it")
        decision = decision or self._loop.first_look(id_, BudgetLeft(id_), tasks)
        assert decision, "any variant can be examined when there is no limit"
        # Without stored decisions every step is an attempt, so a saved child knows its place.
        before = self.committed if step is None else min(self.committed, mutation.attempts_before)
        step = self._take_step(makes_child=True) if step is None else step
        parent = next(iter(mutation.parents), None)
        self._open[step] = decision._replace(
            parent=parent, step=step, steps_before=before, is_given=is_given
        )
        return self._open[step]

    def _next_offer(self) -> Decision | None:
        """Return the step for the user's next variant, if there is one and it fits the budget."""
        if not self._offers:
            return None
        offer, attempt = self._offers[0], self.next_attempt
        look = self._loop.first_look(attempt, self.left(), self._first_count(offer.tree, attempt))
        parent = self._state.lineage.best.id if offer.parent is None else offer.parent
        return look and look._replace(parent=parent, is_given=True)

    def _first_count(self, tree: str, attempt: int) -> int | None:
        """Return how many tasks a variant of the user's meets at once, or None for the usual."""
        if self._runner.settings.stop.attempts == 0 and (self._offers or self._budget.has_given):
            return len(self._runner.tasks)  # The run is only there to score them.
        if self._runner.reused.get(tree):
            return 0
        return SEED_TRIALS if attempt else None

    def _number_after(self, steps: set[int | None], attempts: set[int]) -> None:
        self._unused_steps: Iterator[int] = (n for n in count() if n not in steps)
        self._unused_attempts: Iterator[int] = (n for n in count() if n not in attempts)
        self._next_step, self.next_attempt = next(self._unused_steps), next(self._unused_attempts)

    def _take_step(self, makes_child: bool) -> int:
        step, self._next_step = self._next_step, next(self._unused_steps)
        if makes_child:
            self.next_attempt = next(self._unused_attempts)
        return step

    def _plan(self, decision: Decision) -> None:
        child: MutationJob | Mutation | None = None
        if decision.parent is not None:
            make = self._saved_offer if decision.is_given else self._mutation_job
            child = make(decision, decision.parent)
        self._planned[decision.step] = decision, child

    def _saved_offer(self, decision: Decision, parent: int) -> Mutation:
        offer, before = self._offers.popleft(), len(self._state.lineage.attempts)
        tree = self._ledger.content.get(offer.tree)
        if offer.origin is Origin.ADDED:
            tree = tree.inheriting(self._runner.legacy_of(parent))
        made = decision.attempt, (parent,), before, tree.hash, offer.title
        self._ledger.add_mutation(mutation := Mutation(*made, origin=offer.origin), tree)
        self._budget.add_given(decision.attempt)
        return mutation

    def _mutation_job(self, decision: Decision, parent: int) -> MutationJob:
        settings, lineage, attempt = self._runner.settings, self._state.lineage, decision.attempt
        job = MutationJob(
            attempt,
            parents=(parent,),
            attempts_before=len(lineage.attempts),
            seed=derive_seed(settings.search.seed, attempt, "mutate"),
            parent=self._runner.tree_of(parent).bare,
            progress=decision.left.progress,
            inherits=self._runner.legacy_of(parent),
        )
        if move := decision.tuning:
            return replace(job, mutator=TUNER, tuning=self._loop.tuning.experiments(parent, move))
        mutator, briefer = choose_mutator(settings, lineage, attempt), self._briefer
        brief = briefer.brief(attempt, parent, mutator, job.progress) if briefer else None
        return replace(
            job,
            parents=(parent, brief.mate.attempt.id) if brief and brief.mate else (parent,),
            brief=brief,
            mutator=mutator,
            known=self._relatives(parent) if settings.mutator.max_similarity else {},
            earlier=tuple(self._ledger.calls(attempt)) if attempt in self._begun else (),
        )

    def _relatives(self, parent: int) -> dict[int, Tree]:
        """Return the contents of the parent, its latest children and the archive's members."""
        lineage, tried = self._state.lineage, self._state.lineage.children(parent)[-RECENT:]
        made = [child.id for child in tried if child.tree and child.original is None]
        ids, get = [parent, *made, *self._state.archive], self._ledger.content.get
        return {id_: get(str(lineage.attempts[id_].tree)) for id_ in ids}
