"""Decides the steps of a search, and after a resume finds again those that were open."""

from __future__ import annotations

from bisect import insort
from collections import defaultdict, deque
from itertools import count

from archive.records import Commit, Decision, Mutation, Room
from archive.strategy import Strategy
from archive.tree import Tree
from dgm.engine.allocations import allocation_for
from dgm.engine.allocations.revising import SEED_TRIALS
from dgm.engine.briefing.briefer import Briefer
from dgm.engine.budget import Budget
from dgm.engine.jobs import MutationJob
from dgm.engine.mix import choose_mutator
from dgm.engine.seeds import derive_seed
from dgm.engine.steering import Offer, unused_offers
from dgm.engine.trials import Trials
from dgm.errors import InputError

RECENT = 100
"""The most children of its parent that a new child is compared with."""


class Planner:
    """A step makes and scores a child, or runs one more trial. With a window, step i is decided
    when exactly the steps up to i - window have been committed.

    Attributes:
        open: by step, the decisions that have not been committed.
        planned: those of them that have not been begun, each with the job that makes its child,
            or with the child if the user gave it.
        offers: the user's variants that have no step yet. They go before any other.
        committed: how many steps have been.
    """

    def __init__(self, trials: Trials, strategy: Strategy, briefs: bool, records: bool) -> None:
        self._trials, self._strategy = trials, strategy
        self._briefer = Briefer(trials.state, trials.ledger, trials.settings) if briefs else None
        self._ledger, self._state = trials.ledger, trials.state
        self._records = records or bool(trials.scorer.tasks or trials.settings.stop.trials)
        self._rescore = self._ledger.note("rescore")
        self.budget = Budget(trials)
        self.allocation = allocation_for(trials, strategy)
        self.open: dict[int, Decision] = {}
        self.planned: dict[int, MutationJob | Mutation | None] = {}
        self.offers: deque[Offer] = deque(unused_offers(trials.ledger))
        self.committed = self._next_step = self.next_attempt = 0

    def replay(self, breeds: bool) -> list[tuple[Decision, Mutation]]:
        """Fold the ledger. Returns the mutations that were saved and not yet scored."""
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
        by_saw = defaultdict(list)
        for decision in recorded:
            by_saw[decision.saw].append(decision)
        last_saw = max((decision.saw for decision in recorded), default=0)
        since = max((n for n, c in enumerate(commits) if c.update and c.update.scorer), default=0)
        for index, commit in enumerate(commits):
            self._state.apply(commit)
            if index >= since:
                self._take_up(commit)
            self.count(commit)
            for decision in by_saw.pop(self.committed, ()):
                self.open[decision.step] = decision
                if decision.step not in done and decision.attempt not in pending:
                    self._open(decision)
            if breeds and self.committed >= last_saw and not (self._records and self.outdated):
                self.fill_window()
        for attempt in sorted(unrecorded):
            self.adopt(pending[attempt], step=attempt)
        made = [self.open[step] for step in sorted(self.open.keys() - self.planned.keys())]
        return [(decision, pending[decision.attempt]) for decision in made]

    def count(self, commit: Commit) -> None:
        self.budget.spent += commit.spent
        if commit.attempt and commit.update and commit.update.observations:
            is_reused = commit.attempt.tree in self._trials.reused
            if commit.attempt.origin or is_reused:
                self.budget.apart += len(commit.update.observations)
        if commit.step is not None:
            self.open.pop(commit.step, None)
            self.committed += 1
        elif commit.update and commit.update.scorer and not self._records:
            # They were chosen by scores that are now outdated.
            for step in sorted(step for step in self.planned if not self.open[step].is_given):
                decision = self.open.pop(step)
                again = self.allocation.decide(step, decision.room, ()) or decision
                self._open(again._replace(step=step, saw=self.committed, room=decision.room))

    def restart(self) -> None:
        """With a new allocation, since the scorer or what is known of its noise has changed."""
        self.allocation = allocation_for(self._trials, self._strategy)

    def room(self) -> Room:
        return self.budget.room(self.next_attempt, self.open.values())

    def decide(self) -> bool:
        """Plan one more step, if the budget and the allocation have one."""
        room = self.room()
        decision = self._next_offer()
        # Parents are chosen once the user's variants are in. A window has its own rule.
        if not decision and (self._trials.settings.search.window or not self.awaits_offers()):
            decision = self.allocation.decide(self._next_step, room, self.open.values())
        if not decision:
            return False
        step = self._take_step(makes_child=decision.parent is not None)
        decision = decision._replace(step=step, saw=self.committed, room=room)
        if self._records:
            self._ledger.add_decision(decision)
        self._open(decision)
        return True

    def fill_window(self) -> None:
        window = self._trials.settings.search.window
        while window and self._next_step < self.committed + window and self.decide():
            pass

    def awaits_offers(self, step: int = 0) -> bool:
        """Whether a variant of the user's is yet to be scored, in this step or a later one."""
        if not (self.offers or self.budget.given):
            return False
        is_open = any(d.is_given and d.step >= step for d in self.open.values())
        return is_open or self._next_offer() is not None

    def adopt(self, mutation: Mutation, step: int | None = None) -> Decision:
        """Open a step for a child that exists. A child is scored even if the budget is short."""
        id_, is_given = mutation.attempt, bool(mutation.origin)
        tasks = self._tasks_for(str(mutation.outcome), id_) if is_given or not id_ else None
        decision = self.allocation.first_look(id_, self.room(), tasks)
        if not decision and id_ == 0:
            raise InputError("stop.trials is too low even to score the seed; raise it")
        decision = decision or self.allocation.first_look(id_, Room(id_))
        assert decision, "an allocation looks at any variant when there is no limit"
        if step is None:
            step = self._take_step(makes_child=True)
        parent = next(iter(mutation.parents), None)
        self.open[step] = decision._replace(
            parent=parent, step=step, saw=self.committed, is_given=is_given
        )
        return self.open[step]

    def _next_offer(self) -> Decision | None:
        """None if there is none, or if the budget has no room to score it."""
        if not self.offers:
            return None
        offer, attempt = self.offers[0], self.next_attempt
        look = self.allocation.first_look(
            attempt, self.room(), self._tasks_for(offer.tree, attempt)
        )
        parent = self._state.lineage.best.id if offer.parent is None else offer.parent
        return look and look._replace(parent=parent, is_given=True)

    def _tasks_for(self, tree: str, attempt: int) -> int | None:
        """How many a seed or another variant of the user's meets at once."""
        trials = self._trials
        if trials.settings.stop.attempts == 0 and (self.offers or self.budget.given):
            return len(trials.scorer.tasks)  # The run is only there to score them.
        if trials.reused.get(tree):
            return 0
        return SEED_TRIALS if attempt else None

    def _take_up(self, commit: Commit) -> None:
        if commit.update and commit.update.scorer:
            self._trials.only = commit.update.scorer
            self.restart()
        if not self.outdated:
            self.allocation.replay(commit)

    @property
    def outdated(self) -> bool:
        """Whether a change of scorer was accepted, and the archive is yet to be scored by it."""
        return self._rescore is not None and self._state.scorer != self._rescore

    def _number_after(self, steps: set[int | None], attempts: set[int]) -> None:
        self._unused_steps = (n for n in count() if n not in steps)
        self._unused_attempts = (n for n in count() if n not in attempts)
        self._next_step, self.next_attempt = next(self._unused_steps), next(self._unused_attempts)

    def _take_step(self, makes_child: bool) -> int:
        step, self._next_step = self._next_step, next(self._unused_steps)
        if makes_child:
            self.next_attempt = next(self._unused_attempts)
        return step

    def _open(self, decision: Decision) -> None:
        self.open[decision.step] = decision
        if decision.parent is None:
            self.planned[decision.step] = None
        elif decision.is_given:
            self.planned[decision.step] = self._save_offer(decision.attempt, decision.parent)
        else:
            self.planned[decision.step] = self._mutation(decision, decision.parent)

    def _save_offer(self, attempt: int, parent: int) -> Mutation:
        offer, saw = self.offers.popleft(), len(self._state.lineage.attempts)
        mutation = Mutation(attempt, (parent,), saw, offer.tree, offer.title, origin=offer.origin)
        self._ledger.add_mutation(mutation, self._ledger.content.get(offer.tree))
        insort(self.budget.given, attempt)
        return mutation

    def _mutation(self, decision: Decision, parent: int) -> MutationJob:
        settings, lineage, attempt = self._trials.settings, self._state.lineage, decision.attempt
        mutator, progress = choose_mutator(settings, lineage, attempt), decision.room.progress
        brief = self._briefer.brief(attempt, parent, mutator, progress) if self._briefer else None
        return MutationJob(
            attempt,
            parents=(parent, brief.mate.attempt.id) if brief and brief.mate else (parent,),
            saw=len(lineage.attempts),
            seed=derive_seed(settings.search.seed, attempt, "mutate"),
            parent=self._trials.tree_of(parent),
            brief=brief,
            mutator=mutator,
            progress=progress,
            known=self._known(parent) if settings.mutator.max_similarity else {},
        )

    def _known(self, parent: int) -> dict[int, Tree]:
        """The parent, its latest children that were made at all, and the archive."""
        lineage, tried = self._state.lineage, self._state.lineage.children(parent)[-RECENT:]
        made = [child.id for child in tried if child.tree and child.original is None]
        ids, get = [parent, *made, *self._state.archive], self._ledger.content.get
        return {id_: get(str(lineage.attempts[id_].tree)) for id_ in ids}
