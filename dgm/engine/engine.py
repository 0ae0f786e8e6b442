"""The search: sample a parent, mutate it, gate and score the child, record it, apply retention."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from archive.ledger import Ledger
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
from archive.state import SearchState
from archive.strategy import Strategy, retain
from archive.tree import Tree
from dgm.engine.allocations.base import Candidate, Finding, moved
from dgm.engine.assessment import assess
from dgm.engine.baseline import check_seed, with_noise_found
from dgm.engine.jobs import Child, Job, MutationJob, ScorerFacts, TrialJob, Verdict
from dgm.engine.planner import Planner
from dgm.engine.rescoring import rescore
from dgm.engine.steps import TURN, Step, Steps
from dgm.engine.stops import Stop, Stops
from dgm.engine.trials import Trials
from dgm.errors import RunError
from dgm.settings.schema import Settings


class Engine:
    """Is asked for jobs and told their results, from wherever a ledger stands.

    Args:
        breeds: false if all children are offered from outside.
        briefs: false for a mutator that reads no brief.
        records: whether each job must come again as it was, should the run be resumed.
    """

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        strategy: Strategy,
        scorer: ScorerFacts,
        breeds: bool = True,
        briefs: bool = True,
        records: bool = False,
    ) -> None:
        self.state = SearchState(ledger, settings.score.direction, settings.search.capacity)
        self._ledger, self._lineage, self._window = (
            ledger,
            self.state.lineage,
            settings.search.window,
        )
        self._trials = Trials(ledger, self.state, settings, scorer)
        self._planner = Planner(self._trials, strategy, briefs, records)
        self.budget, self._breeds = self._planner.budget, breeds
        self._ended_by: Stop | None = None
        self._made = self._planner.replay(breeds)
        self._stops, self._steps = Stops(settings, self._lineage), Steps(None)
        self._is_ready = not self._planner.outdated
        self._take_up_steps() if self._is_ready else self._steps.start(0, self._rescoring())

    def ask(self) -> Job | None:
        """The next job, or None if there is none until the result of another has been told."""
        while not (job := self._steps.next_job()) and self._begin_step():
            pass
        return job

    def tell(self, job: Job, result: Child | Verdict, seconds: float) -> None:
        """The result is saved before anything is made of it."""
        saved: Mutation | Trial
        if isinstance(job, MutationJob) and isinstance(result, Child):
            saved = self._save(job, result, seconds)
        elif isinstance(job, TrialJob) and isinstance(result, Verdict):
            saved = job.finished(result, self._trials.scorer.version, seconds)
            self._ledger.add_trial(saved)
            self.budget.add_cost(result.cost)
        self._steps.finish(job, saved)

    def offer(self, parent: int, child: Child, source: str) -> None:
        """Take a child that was made elsewhere from a member. `source` stands for its mutator."""
        decision, saw = self._planner.adopt(None, parent), len(self._lineage.attempts)
        job = MutationJob(decision.attempt, (parent,), saw, 0, Tree(), mutator=source)
        self._steps.start(decision.step, self._judge(decision, self._save(job, child)))

    def reopen(self, attempt: int) -> MutationJob | None:
        """Take back a job that was open before a resume, and has not been asked for since."""
        if job := self._planner.planned.pop(attempt, None):
            self._steps.start(attempt, self._attempt(self._planner.open[attempt], job))
            self._steps.next_job()
        return job

    def advance(self) -> None:
        """Commit what needs no further job."""
        self._steps.run()

    def cannot_afford(self, job: Job, cap: Stop) -> None:
        """No further step begins, and the job is left for a resume with a larger budget."""
        self._ended_by = cap
        self._steps.drop(job)

    def pass_time(self, seconds: float) -> None:
        """Like attempts, time counts from when the seed has been scored."""
        self.budget.elapsed += seconds if self._lineage.records else 0.0

    @property
    def strategy(self) -> Strategy:
        return self._planner.allocation.strategy

    @property
    def busy(self) -> bool:
        return self._steps.busy

    @property
    def has_room(self) -> bool:
        """Whether one more child may be offered."""
        room = self._planner.room()
        look = room.attempt and self._planner.allocation.first_look(room.attempt, room)
        return self._may_begin and bool(look)

    @property
    def stop(self) -> Stop | None:
        """Why the search is over. Without a window, steps that were begun may finish first."""
        if self._is_ready:
            if (reached := self._stops.reached()) and (self._window or not self.busy):
                return reached
            if (limit := self._trials.settings.stop.time) and self.budget.elapsed >= limit:
                return Stop.TIME
            if not (self._breeds or self.busy or self.has_room):
                return self._ended_by or self.budget.binding
        return None if self.busy else self._ended_by

    def halt(self) -> None:
        """End the search. Results that are told from now on are only saved."""
        self._breeds = False
        self._steps.clear()

    def assess(self) -> None:
        """After a halt, have the winner and the seed scored in ways that steered nothing."""
        if not (self._lineage.records and self._is_ready):
            raise RunError(f"stop.{self._ended_by} is too low even to score the seed")
        self._steps = Steps(None)
        self._steps.start(0, self._assessment())

    def _attempt(self, decision: Decision, job: MutationJob) -> Step[None]:
        (mutation,) = yield [job]
        yield from self._judge(decision, mutation)

    def _judge(self, decision: Decision, mutation: Mutation) -> Step[None]:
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
        self._commit_attempt(decision, mutation, finding, found if isinstance(found, list) else [])

    def _retry(self, decision: Decision) -> Step[None]:
        tasks = [task for task in decision.tasks if task in self._trials.scorer.tasks]
        job = partial(self._trials.job, decision.attempt, Purpose.SEARCH, decision.repeat)
        trials = yield from self._trials.run(list(map(job, tasks)))
        yield TURN
        update = self._planner.allocation.note(decision.attempt, trials)
        self._commit(Commit(None, update=replace(update, step=decision.step)))

    def _commit_attempt(
        self, decision: Decision, m: Mutation, finding: Finding | None, trials: list[Trial]
    ) -> None:
        tree = m.outcome if isinstance(m.outcome, str) else None
        ended = partial(Attempt, m.attempt, m.parents, tree=tree, title=m.title, mutator=m.mutator)
        ended = partial(ended, move=m.move, lesson=m.lesson)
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
        if update or self._trials.scorer.tasks:
            update = replace(update or Update(), step=decision.step)
        change = retain(self.strategy, self.state, attempt, update)
        self._commit(Commit(attempt, change, update))

    def _commit(self, commit: Commit, is_applied: bool = False) -> None:
        if not (commit.attempt or is_applied):
            self.state.apply(commit)
        self._ledger.commit(commit, self.budget.elapsed)
        self._planner.count(commit)
        if commit.step is None:
            return
        if self._stops.reached():
            self.halt() if self._window else None
            return
        self.budget.check_costs()
        if commit.attempt:
            self._stops.check_crashes()
        if self._breeds:
            self._planner.fill_window()

    def _is_known(self, tree: str, saw: int) -> bool:
        """Whether an earlier attempt had it. Under a window, trials may not hang on timing."""
        original = self._lineage.first_with(tree)
        is_exact = not (self._window and self._trials.scorer.tasks)
        return original is not None and (is_exact or original < saw)

    def _check_seed(self, seed: Tree, found: list[Trial] | Failure) -> Step[None]:
        check_seed(self._trials, found)
        if self._trials.scorer.may_be_noisy and not self._trials.settings.score.noisy:
            self._trials.settings = yield from with_noise_found(self._trials, seed)
            self._planner.restart()

    def _rescoring(self) -> Step[None]:
        update = yield from rescore(self._trials, self._planner)
        self._commit(Commit(None, update=update), is_applied=True)
        self._is_ready = True
        self._take_up_steps()
        if self._breeds:
            self._planner.fill_window()

    def _assessment(self) -> Step[None]:
        exact = yield from assess(self._trials, self.budget)
        if standings := self._planner.allocation.standings():
            known, estimates = self._lineage.estimates, {**standings.estimates, **exact}
            news = {id_: new for id_, new in estimates.items() if moved(new, known.get(id_))}
            if news:
                self._commit(Commit(None, update=replace(standings, estimates=news)))

    def _take_up_steps(self) -> None:
        self._steps = Steps(self._planner.committed if self._window else None)
        for decision, mutation in () if self._window and self._stops.reached() else self._made:
            if self._trials.scorer.tasks or self._stops.within_budget(mutation.attempt):
                self._steps.start(decision.step, self._judge(decision, mutation))

    @property
    def _may_begin(self) -> bool:
        is_over = self._ended_by or self._stops.reached()
        return self._is_ready and bool(self._lineage.records) and not is_over

    def _begin_step(self) -> bool:
        planner = self._planner
        if not (self._breeds and self._may_begin):
            return False
        if not (planner.planned or (not self._window and planner.decide())):
            if not self.busy:
                planner.room()
                self._ended_by = self.budget.binding
            return False
        decision = planner.open[step := next(iter(planner.planned))]
        job = planner.planned.pop(step)
        self._steps.start(step, self._attempt(decision, job) if job else self._retry(decision))
        return True

    def _save(self, job: MutationJob, child: Child, seconds: float = 0.0) -> Mutation:
        mutation, made = job.finished(child, seconds), child.outcome
        self._ledger.add_mutation(mutation, made if isinstance(made, Tree) else None)
        return mutation
