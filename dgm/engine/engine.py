"""The search: sample a parent, mutate it, gate and score the child, record it, apply retention."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from archive.ledger import Ledger
from archive.records import Commit, Decision, Mutation, Trial, Update
from archive.state import SearchState
from archive.strategy import Strategy
from archive.tree import Tree
from dgm.engine.allocations.base import moved
from dgm.engine.assessment import assess
from dgm.engine.jobs import Child, Job, MutationJob, ScorerFacts, TrialJob, Verdict
from dgm.engine.judge import Judge
from dgm.engine.objectives import with_objectives, with_points
from dgm.engine.planner import Planner
from dgm.engine.rescoring import rescore
from dgm.engine.steering import NOTE, Adjustment, Entry, Offer, entries_of, standing_hints
from dgm.engine.steps import Step, Steps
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
        self._ledger, self._lineage = ledger, self.state.lineage
        self._window = settings.search.window
        self._steering, reused = entries_of(ledger), ledger.note("reused") or {}
        self._trials = Trials(ledger, self.state, settings, scorer, reused=reused)
        self._planner = Planner(self._trials, strategy, briefs, records)
        self.budget, self._breeds = self._planner.budget, breeds
        self._ended_by: Stop | None = None
        self.is_assessed = False
        self._judge = Judge(self._trials, self._planner)
        self._made = self._planner.replay(breeds)
        self._stops, self._steps = Stops(self._trials), Steps(None)
        self._is_ready = not self._planner.outdated
        if self._is_ready:
            self._take_up_steps()
        else:
            self._steps.start(0, self._rescoring())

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
            self.budget.add_mutation(job.attempt)
        elif isinstance(job, TrialJob) and isinstance(result, Verdict):
            result = with_objectives(job, result, self.settings.score, seconds)
            saved = job.finished(result, self._trials.scorer.version, seconds)
            self._ledger.add_trial(saved)
            self.budget.add_cost(result.cost)
        self._steps.finish(job, saved)

    def offer(self, parent: int, child: Child, source: str) -> None:
        """Take a child that was made elsewhere from a member. `source` stands for its mutator."""
        attempt, saw = self._planner.next_attempt, len(self._lineage.attempts)
        job = MutationJob(attempt, (parent,), saw, 0, Tree(), mutator=source)
        mutation = self._save(job, child)
        decision = self._planner.adopt(mutation)
        self._steps.start(decision.step, self._child(decision, mutation))

    def steer(
        self, entry: Entry, tree: Tree | None = None, notes: Mapping[str, object] | None = None
    ) -> None:
        """Record what the user did, with the variant and the notes that go with it, and obey."""
        entry = entry.model_copy(update={"after": max(0, len(self._lineage.attempts) - 1)})
        notes = {**(notes or {}), NOTE: entry.model_dump(mode="json")}
        if isinstance(entry, Adjustment):
            self._trials.settings = self.settings.override(entry.settings)
            notes["settings"] = self.settings.to_json()
        self._ledger.add_notes(notes, tree)
        self._steering.append(entry)
        if isinstance(entry, Offer):
            self._planner.offers.append(entry)
        if self._is_ready and self._lineage.records and self._breeds:
            self._take_up_saved()
            self._planner.fill_window()

    def reopen(self, attempt: int) -> MutationJob | None:
        """Take back a job that was open before a resume, and has not been asked for since."""
        if not isinstance(job := self._planner.planned.pop(attempt, None), MutationJob):
            return None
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
    def settings(self) -> Settings:
        return self._trials.settings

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
            if (reached := self._reached()) and (self._window or not self.busy):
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
        (mutation,) = yield [self._up_to_date(job)]
        yield from self._child(decision, mutation)

    def _child(self, decision: Decision, mutation: Mutation) -> Step[None]:
        self._commit((yield from self._judge.child(decision, mutation)))

    def _retry(self, decision: Decision) -> Step[None]:
        self._commit((yield from self._judge.retry(decision)))

    def _up_to_date(self, job: MutationJob) -> MutationJob:
        """Under a window, a brief is written before the latest hints and budget are known."""
        if not job.brief:
            return job
        total, hints = self.settings.stop.attempts, standing_hints(self._steering).values()
        left = None if total is None else total - 1 - self.budget.children_before(job.attempt)
        return replace(job, brief=replace(job.brief, hints=tuple(hints), left=left))

    def _reached(self) -> Stop | None:
        """No stop condition keeps a variant of the user's from being scored."""
        reached = self._stops.reached()
        is_put_off = reached and not self._ended_by and self._planner.awaits_offers()
        return None if is_put_off else reached

    def _commit(self, commit: Commit, is_applied: bool = False) -> None:
        if not (commit.attempt or is_applied):
            self.state.apply(commit)
        self._ledger.commit(commit, self.budget.elapsed)
        self._planner.count(commit)
        if commit.step is None:
            return
        if reached := self._reached():
            if self._window:
                self._ended_by = reached
                self.halt()
            return
        self.budget.check_costs()
        if commit.attempt:
            self._stops.check_crashes()
        if self._breeds:
            self._planner.fill_window()

    def _rescoring(self) -> Step[None]:
        update = yield from rescore(self._trials, self._planner)
        points = with_points(self._trials, Update(), update.estimates).points
        self.state.apply(Commit(None, update=Update(points=points)))
        self._commit(Commit(None, update=replace(update, points=points)), is_applied=True)
        self._is_ready = True
        self._take_up_steps()
        if self._breeds:
            self._planner.fill_window()

    def _assessment(self) -> Step[None]:
        exact = yield from assess(self._trials, self.budget)
        self.is_assessed = True
        if standings := self._planner.allocation.standings():
            known, estimates = self._lineage.estimates, {**standings.estimates, **exact}
            news = {id_: new for id_, new in estimates.items() if moved(new, known.get(id_))}
            update = with_points(
                self._trials, replace(standings, estimates=news), self._lineage.scored
            )
            if news or update.points:
                self._commit(Commit(None, update=update))

    def _take_up_steps(self) -> None:
        self._steps = Steps(self._planner.committed if self._window else None)
        self._take_up_saved()

    def _take_up_saved(self) -> None:
        """Score the children from before a resume, as far as they are still wanted."""
        saved, self._made = self._made, []
        for decision, mutation in saved:
            is_wanted = self._trials.scorer.tasks or self.budget.allows(mutation.attempt)
            is_wanted = is_wanted and not (self._window and self._stops.reached())
            if is_wanted or decision.is_given or self._holds_up_offers(decision.step):
                self._steps.start(decision.step, self._child(decision, mutation))
            else:
                self._made.append((decision, mutation))

    def _holds_up_offers(self, step: int) -> bool:
        return bool(self._window) and self._planner.awaits_offers(step)

    @property
    def _may_begin(self) -> bool:
        is_over = self._ended_by or self._reached()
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
        if self._window and self._stops.reached() and not self._holds_up_offers(step):
            return False
        match planner.planned.pop(step):
            case MutationJob() as job:
                self._steps.start(step, self._attempt(decision, job))
            case Mutation() as given:
                self._steps.start(step, self._child(decision, given))
            case None:
                self._steps.start(step, self._retry(decision))
        return True

    def _save(self, job: MutationJob, child: Child, seconds: float = 0.0) -> Mutation:
        mutation, made = job.finished(child, seconds), child.outcome
        self._ledger.add_mutation(mutation, made if isinstance(made, Tree) else None)
        return mutation
