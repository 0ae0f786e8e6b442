"""Takes a child through the gate and its trials, and lets retention decide on it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from archive.records import (
    Attempt,
    Commit,
    Decision,
    Failure,
    Mutation,
    Purpose,
    Score,
    Status,
    Trial,
    Update,
)
from archive.strategy import retain
from archive.tree import Tree
from dgm.engine.allocations.base import Candidate, Finding
from dgm.engine.baseline import check_seed, with_noise_found
from dgm.engine.objectives import with_points
from dgm.engine.planner import Planner
from dgm.engine.steps import TURN, Step
from dgm.engine.trials import Trials


class Judge:
    """Each step ends in its turn, with what is to be committed at once."""

    def __init__(self, trials: Trials, planner: Planner) -> None:
        self._trials, self._planner, self._ledger = trials, planner, trials.ledger
        self._state, self._lineage = trials.state, trials.state.lineage

    def child(self, decision: Decision, mutation: Mutation) -> Step[Commit]:
        """The commit has been applied to the state, since retention had to see it."""
        found: list[Trial] | Failure = []
        if isinstance(made := mutation.outcome, Failure):
            found = made
        elif not self._is_known(made, mutation.saw):
            parent = Tree() if decision.parent is None else self._trials.tree_of(decision.parent)
            candidate = Candidate(decision, self._ledger.content.get(made), parent)
            found = yield from self._planner.allocation.examine(candidate)
            if decision.parent is None:
                yield from self._check_seed(candidate.tree, found)
        yield TURN
        finding = Finding(found) if isinstance(found, Failure) else None
        if isinstance(found, list) and self._lineage.first_with(str(made)) is None:
            finding = yield from self._planner.allocation.conclude(candidate, found)
        return self._ended(decision, mutation, finding, found if isinstance(found, list) else [])

    def retry(self, decision: Decision) -> Step[Commit]:
        tasks = [task for task in decision.tasks if task in self._trials.scorer.tasks]
        job = partial(self._trials.job, decision.attempt, Purpose.SEARCH, decision.repeat)
        trials = yield from self._trials.run(list(map(job, tasks)))
        yield TURN
        update = self._planner.allocation.note(decision.attempt, trials)
        update = with_points(self._trials, replace(update, step=decision.step), [decision.attempt])
        return Commit(None, update=update)

    def _ended(
        self, decision: Decision, m: Mutation, finding: Finding | None, trials: list[Trial]
    ) -> Commit:
        tree = m.outcome if isinstance(m.outcome, str) else None
        ended = partial(Attempt, m.attempt, m.parents, tree=tree, title=m.title, mutator=m.mutator)
        ended = partial(ended, move=m.move, lesson=m.lesson, origin=m.origin)
        outcome, update = finding or (None, None)
        if tree and (original := self._lineage.first_with(tree)) is not None:
            attempt = ended(Status.DUPLICATE, original=original)
            update = update and Update(spent=update.spent)
            if self._trials.scorer.tasks and original in self._lineage.scored:
                update = self._planner.allocation.note(original, trials)
        elif isinstance(outcome, Score):
            attempt = ended(Status.SCORED, score=outcome)
        else:
            attempt = ended(Status.FAILED, failure=outcome)
            if not m.parents:
                check_seed(self._trials, attempt.failure or [])
        update = self._completed(decision, attempt, update)
        change = retain(self._planner.allocation.strategy, self._state, attempt, update)
        return Commit(attempt, change, update)

    def _completed(
        self, decision: Decision, attempt: Attempt, update: Update | None
    ) -> Update | None:
        """With its step and its points, and without the trials that an earlier run paid for."""
        trials, has_tasks = self._trials, bool(self._trials.scorer.tasks)
        reused = trials.reused.get(attempt.tree or "", 0)
        if not (update or has_tasks or reused or trials.settings.score.objectives):
            return None
        update = update or Update(spent=0 if has_tasks else Commit(attempt).spent)
        update = replace(update, step=decision.step, spent=max(0, update.spent - reused))
        return with_points(trials, update, self._state.archive if has_tasks else (), attempt)

    def _is_known(self, tree: str, saw: int) -> bool:
        """Whether an earlier attempt had it. Under a window, trials may not hang on timing."""
        original = self._lineage.first_with(tree)
        is_exact = not (self._trials.settings.search.window and self._trials.scorer.tasks)
        return original is not None and (is_exact or original < saw)

    def _check_seed(self, seed: Tree, found: list[Trial] | Failure) -> Step[None]:
        check_seed(self._trials, found)
        if self._trials.scorer.may_be_noisy and not self._trials.settings.score.noisy:
            self._trials.settings = yield from with_noise_found(self._trials, seed)
            self._planner.restart()
