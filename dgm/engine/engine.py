"""Hands out the jobs of a run and takes their results, from wherever its ledger stands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from archive.ledger import Ledger
from archive.notes import Inheritance, Note, ProblemSource, ScorerRecord, Setup
from archive.records import Commit, Decision, Mutation, Trial
from archive.state import SearchState
from archive.tree import Tree
from dgm.engine.agenda import Agenda
from dgm.engine.budget import Budget
from dgm.engine.final.testing import Confirmation, FinalTesting, keep_earlier_test
from dgm.engine.jobs import Child, Job, MutationJob, ScorerFacts, TrialJob, Verdict
from dgm.engine.keeping import save_trial
from dgm.engine.loop import Loop
from dgm.engine.objectives import with_objectives
from dgm.engine.rescoring import rescore
from dgm.engine.rules import OwnParts, rules_for
from dgm.engine.scheduler import Scheduler, Step
from dgm.engine.steering import Adjustment, Entry, Offer, Steering, entries_of, standing_hints
from dgm.engine.stops import Stop, Stops
from dgm.engine.trials import TrialRunner
from dgm.errors import RunError
from dgm.settings.schema import Settings


@dataclass(frozen=True)
class Needs:
    """Says what the caller needs of the engine.

    Attributes:
        breeds: Whether the engine asks for children. If not, they are all offered from outside.
        briefs: Whether the mutator reads a brief.
        records: Whether each job must come again as it was, should the run be resumed.
        only_tunes: Whether there is no mutator but the tuner.
        is_mutable: Whether the tuner may change a file, by its path.
    """

    breeds: bool = True
    briefs: bool = True
    records: bool = False
    only_tunes: bool = False
    is_mutable: Callable[[str], bool] = bool


class _Phase(Enum):
    PREPARING = auto()
    PREPARED = auto()
    SEARCHING = auto()


class Engine:
    """Runs the loop's steps within the budget, and writes each result to the ledger first.

    It prepares if it must, searches until a stop, and then runs the final test. It has no thread,
    process or clock of its own.

    Attributes:
        state, budget, rules: These are replaced when a preparation ends, so read them anew.
        final: The final test, once it has begun.
        trials_ended: The trials of that test that have ended.
        latest_trial: The job of the trial that ended last.
    """

    def __init__(
        self, ledger: Ledger, settings: Settings, scorer: ScorerFacts, own: OwnParts, needs: Needs
    ) -> None:
        self._ledger, self._scorer, self._own, self._needs = ledger, scorer, own, needs
        self._window, self._breeds = settings.search.window, needs.breeds
        self._steering = entries_of(ledger)
        self._ended_by: Stop | None = None
        self.final: FinalTesting | None = None
        self.latest_trial: TrialJob | None = None
        self.trials_ended = 0
        self._load(settings)
        keep_earlier_test(ledger, self.state)

    def ask(self) -> Job | None:
        """Return the next job, or None if there is none until the result of another is told."""
        self.advance()
        while not (job := self._scheduler.next_job()) and self._begin_step():
            self._scheduler.run()
        if isinstance(job, MutationJob):
            return self._with_latest_hints(job)
        return job and job.loaded(self._ledger.content)

    def tell(self, job: Job, result: Child | Verdict, seconds: float) -> None:
        """Save the result of a job, and then let the steps that waited for it go on."""
        saved: Mutation | Trial
        if isinstance(job, MutationJob) and isinstance(result, Child):
            saved = self._save(job, result, seconds)
        elif isinstance(job, TrialJob) and isinstance(result, Verdict):
            result = with_objectives(job, result, self.settings.score, seconds)
            saved = job.finished(result, self._scorer.version, seconds)
            saved = save_trial(self._runner, saved, result.kept)
            self.latest_trial = job
            self.trials_ended += bool(self.final)
        self._scheduler.finish(job, saved)
        self.advance()

    def advance(self) -> None:
        """Commit what needs no further job."""
        self._scheduler.run()
        if self._phase is _Phase.PREPARED:
            self._load(self._runner.declared)
            self._scheduler.run()

    def offer(self, parent: int, child: Child, source: str) -> None:
        """Take a child that was made elsewhere from a member. `source` stands for its mutator."""
        attempt, before = self._agenda.next_attempt, len(self.state.lineage.attempts)
        mutation = self._save(
            MutationJob(attempt, (parent,), before, 0, Tree(), None, source), child
        )
        self._start(self._agenda.adopt(mutation), mutation)

    def steer(self, entry: Entry, tree: Tree | None = None) -> None:
        """Record what the user did, with the variant that goes with it, and obey."""
        entry = entry.model_copy(update={"after": max(0, len(self.state.lineage.attempts) - 1)})
        notes: list[Note] = [Steering(steering=entry)]
        if isinstance(entry, Adjustment):
            self._runner.use(settings := self._runner.declared.override(entry.settings))
            overrides = self._ledger.read(ProblemSource).overrides | entry.settings
            notes += [Setup(settings=settings.to_json()), ProblemSource(overrides=overrides)]
        self._ledger.write(*notes, tree=tree)
        self._steering.append(entry)
        if isinstance(entry, Offer):
            self._agenda.add_offer(entry)
        if self._has_seed and self._breeds:
            self._start_saved_children()
            self._agenda.fill_window()

    def reopen(self, attempt: int) -> MutationJob | None:
        """Take back a job that was open before a resume, and has not been asked for since."""
        decision, job = self._agenda.begin(self._agenda.step_of(attempt)) or (None, None)
        if decision:
            self._start(decision, job)
        if not isinstance(job, MutationJob):
            return None
        self._scheduler.run()
        self._scheduler.withdraw(job)
        return job

    def cannot_afford(self, job: Job, cap: Stop) -> None:
        """Begin no further step, and leave the job for a resume with a larger budget."""
        if self.final:
            self._scheduler.finish(job, None)
            self._scheduler.run()
        else:
            self._ended_by = cap
            self._scheduler.drop(job)

    def pass_time(self, seconds: float) -> None:
        """Count running time. Like attempts, it counts from when the seed has been scored."""
        if self.state.lineage.records:
            self.budget.pass_time(seconds)

    def halt(self) -> None:
        """End the search. Results that are told from now on are only saved."""
        self._breeds = False
        self._scheduler.clear()

    def assess(self, more: Confirmation | None = None) -> None:
        """After a halt, have the winner and the seed tried in ways that steered nothing."""
        if not self._has_seed:
            raise RunError(f"stop.{self._ended_by} is too low even to score the seed")
        self.final = FinalTesting(self._runner, self.budget, self._loop.estimator, more)
        self._scheduler = Scheduler(None)
        self._scheduler.start(0, self.final.run())

    @property
    def settings(self) -> Settings:
        return self._runner.settings

    @property
    def busy(self) -> bool:
        return self._scheduler.busy

    @property
    def has_room(self) -> bool:
        """Whether one more child may be offered."""
        return self._may_begin and self._agenda.has_room

    @property
    def stop(self) -> Stop | None:
        """Why the search is over, or None. Without a window, begun steps may finish first."""
        if self._phase is _Phase.SEARCHING:
            if (reached := self._reached()) and (self._window or not self.busy):
                return reached
            if (limit := self.settings.stop.time) and self.budget.elapsed >= limit:
                return Stop.TIME
            if not (self._breeds or self.busy or self.has_room):
                return self._ended_by or self.budget.nearest_limit
        return None if self.busy else self._ended_by

    def _load(self, settings: Settings) -> None:
        """Build every part from the ledger, and start whatever must come first."""
        ledger, needs = self._ledger, self._needs
        self.state = SearchState(ledger, settings.score.direction, settings.search.capacity)
        reused, scorer = ledger.read(Inheritance).reused, ledger.read(ScorerRecord).rescore
        self._runner = runner = TrialRunner(ledger, self.state, settings, self._scorer, reused)
        self.rules = rules_for(settings, self._scorer, self._own)
        self.budget = Budget(runner, needs.only_tunes)
        self._loop = Loop(runner, self.rules, needs.is_mutable)
        self._agenda = Agenda(runner, self._loop, self.budget, needs.briefs, needs.records)
        self._saved_children = self._agenda.replay(self._breeds, scorer)
        self._stops = Stops(runner, needs.only_tunes)
        self._phase, self._scheduler = _Phase.PREPARING, Scheduler(None)
        if self.state.scorer != scorer:
            self._scheduler.start(0, self._rescoring())
        else:
            self._phase = _Phase.SEARCHING
            self._scheduler = Scheduler(self._agenda.committed if self._window else None)
            self._start_saved_children()

    def _rescoring(self) -> Step[None]:
        update = yield from rescore(self._runner, self.rules, self._agenda.left(for_a_child=False))
        self._ledger.commit(Commit(None, update=update), self.budget.elapsed)
        self._phase = _Phase.PREPARED

    def _begin_step(self) -> bool:
        """Begin the next step, and return whether there was one."""
        agenda = self._agenda
        if not (self._breeds and self._may_begin):
            return False
        if agenda.first_planned is None and not self._window:
            agenda.decide()
        if (step := agenda.first_planned) is None:
            if not self.busy:
                agenda.left()
                self._ended_by = self.budget.nearest_limit
            return False
        if self._window and self._stops.reached() and not self._holds_up_offers(step):
            return False
        if plan := agenda.begin(step):
            self._start(*plan)
        return True

    def _start(self, decision: Decision, child: MutationJob | Mutation | None) -> None:
        step = self._loop.attempt(decision, child) if child else self._loop.retry(decision)
        self._scheduler.start(decision.step, self._recorded(step))

    def _recorded(self, step: Step[Commit]) -> Step[None]:
        """Run a step, write its commit to the ledger, and see whether the search goes on."""
        commit = yield from step
        self._ledger.commit(commit, self.budget.elapsed)
        self._agenda.close(commit)
        if reached := self._reached():
            if self._window:
                self._ended_by = reached
                self.halt()
            return
        self.budget.check_costs()
        if commit.attempt:
            self._stops.check_crashes()
        if self._breeds:
            self._agenda.fill_window()

    def _start_saved_children(self) -> None:
        """Score the children from before a resume, as far as they are still wanted."""
        saved, self._saved_children = self._saved_children, []
        for decision, mutation in saved:
            # Where scores are revised the search goes on after its last child, and would wait.
            is_wanted = self._loop.estimator.revises or self.budget.allows(mutation.attempt)
            is_wanted = is_wanted or bool(decision.tuning)
            is_wanted = is_wanted and not (self._window and self._stops.reached())
            if is_wanted or decision.is_given or self._holds_up_offers(decision.step):
                self._start(decision, mutation)
            else:
                self._saved_children.append((decision, mutation))

    def _with_latest_hints(self, job: MutationJob) -> MutationJob:
        """Under a window, a brief is written before the latest hints and budget are known."""
        if not job.brief:
            return job
        total, hints = self.settings.stop.attempts, standing_hints(self._steering).values()
        left = None if total is None else total - 1 - self.budget.children_before(job.attempt)
        return replace(job, brief=replace(job.brief, hints=tuple(hints), left=left))

    def _reached(self) -> Stop | None:
        """Return a stop condition that is met, unless a variant of the user's awaits its score."""
        reached = self._stops.reached()
        is_put_off = reached and not self._ended_by and self._agenda.awaits_offers()
        return None if is_put_off else reached

    def _holds_up_offers(self, step: int) -> bool:
        return bool(self._window) and self._agenda.awaits_offers(step)

    @property
    def _has_seed(self) -> bool:
        return self._phase is _Phase.SEARCHING and bool(self.state.lineage.records)

    @property
    def _may_begin(self) -> bool:
        return self._has_seed and not (self._ended_by or self._reached())

    def _save(self, job: MutationJob, child: Child, seconds: float = 0.0) -> Mutation:
        if isinstance(child.outcome, Tree):
            child = replace(child, outcome=child.outcome.inheriting(job.inherits))
        mutation, made = job.finished(child, seconds), child.outcome
        self._ledger.add_mutation(mutation, made if isinstance(made, Tree) else None)
        return mutation
