"""Decides the steps of a search, and after a resume finds again those that were open."""

from __future__ import annotations

from collections import defaultdict
from itertools import count

from archive.records import Commit, Decision, Mutation, Room
from archive.strategy import Strategy
from archive.tree import Tree
from dgm.engine.allocations import allocation_for
from dgm.engine.briefing.briefer import Briefer
from dgm.engine.budget import Budget
from dgm.engine.jobs import MutationJob
from dgm.engine.mix import choose_mutator
from dgm.engine.seeds import derive_seed
from dgm.engine.trials import Trials
from dgm.errors import InputError

RECENT = 100
"""The most children of its parent that a new child is compared with."""


class Planner:
    """A step makes and scores a child, or runs one more trial. With a window, step i is decided
    when exactly the steps up to i - window have been committed.

    Attributes:
        open: by step, the decisions that have not been committed.
        planned: those of them that have not been begun, each with its mutation if it has one.
        committed: how many steps have been.
    """

    def __init__(self, trials: Trials, strategy: Strategy, briefs: bool, records: bool) -> None:
        self._trials, self._strategy = trials, strategy
        self._briefer = Briefer(trials.state, trials.ledger, trials.settings) if briefs else None
        self._ledger, self._state = trials.ledger, trials.state
        self._records = records or bool(trials.scorer.tasks or trials.settings.stop.trials)
        self.budget = Budget(trials)
        self.allocation = allocation_for(trials, strategy)
        self.open: dict[int, Decision] = {}
        self.planned: dict[int, MutationJob | None] = {}
        self.committed = self._next_step = self._next_attempt = 0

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
            self.adopt(attempt, next(iter(pending[attempt].parents), None), step=attempt)
        made = [d for d in self.open.values() if d.step not in self.planned]
        return [(decision, pending[decision.attempt]) for decision in sorted(made, key=_step)]

    def count(self, commit: Commit) -> None:
        self.budget.spent += commit.spent
        if commit.step is not None:
            self.open.pop(commit.step, None)
            self.committed += 1
        elif commit.update and commit.update.scorer and not self._records:
            # They were chosen by scores that are now outdated.
            stale, self.planned = sorted(self.planned), {}
            for step in stale:
                decision = self.open.pop(step)
                again = self.allocation.decide(step, decision.room, ()) or decision
                self._open(again._replace(step=step, saw=self.committed, room=decision.room))

    def restart(self) -> None:
        """With a new allocation, since the scorer or what is known of its noise has changed."""
        self.allocation = allocation_for(self._trials, self._strategy)

    def room(self) -> Room:
        return self.budget.room(self._next_attempt, self.open.values())

    def decide(self) -> bool:
        """Plan one more step, if the budget and the allocation have one."""
        room, step = self.room(), self._next_step
        if decision := self.allocation.decide(step, room, self.open.values()):
            self._open(self._numbered(decision._replace(step=step, saw=self.committed, room=room)))
        return decision is not None

    def fill_window(self) -> None:
        window = self._trials.settings.search.window
        while window and self._next_step < self.committed + window and self.decide():
            pass

    def adopt(self, attempt: int | None, parent: int | None, step: int | None = None) -> Decision:
        """Open a step for a child that exists. A child is scored even if the budget is short."""
        id_ = self._next_attempt if attempt is None else attempt
        look = self.allocation.first_look
        if not (decision := look(id_, self.room())) and id_ == 0:
            raise InputError("stop.trials is too low even to score the seed; raise it")
        decision = decision or look(id_, Room(id_))
        assert decision, "an allocation looks at any variant when there is no limit"
        if step is None:
            step, self._next_step = self._next_step, next(self._unused_steps)
            self._next_attempt = next(self._unused_attempts)
        decision = decision._replace(parent=parent, step=step, saw=self.committed)
        self.open[decision.step] = decision
        return decision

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
        self._rescore = self._ledger.note("rescore")
        self._unused_steps = (n for n in count() if n not in steps)
        self._unused_attempts = (n for n in count() if n not in attempts)
        self._next_step, self._next_attempt = next(self._unused_steps), next(self._unused_attempts)

    def _numbered(self, decision: Decision) -> Decision:
        self._next_step = next(self._unused_steps)
        if decision.parent is not None:
            self._next_attempt = next(self._unused_attempts)
        if self._records:
            self._ledger.add_decision(decision)
        return decision

    def _open(self, decision: Decision) -> None:
        self.open[decision.step] = decision
        if decision.parent is None:
            self.planned[decision.step] = None
        else:
            self.planned[decision.step] = self._mutation(decision, decision.parent)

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


def _step(decision: Decision) -> int:
    return decision.step
