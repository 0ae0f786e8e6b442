"""The search: sample a parent, mutate it, gate and score the child, record it, apply retention."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import count

from archive.ledger import Ledger
from archive.records import Attempt, Evaluation, Failure, Mutation, Purpose, Score, Status
from archive.state import SearchState
from archive.strategy import Strategy, choose_parent, retain
from archive.tree import Tree
from dgm.engine.brief import brief_for
from dgm.engine.jobs import Child, EvaluationJob, Job, MutationJob, Verdict
from dgm.engine.mix import choose_mutator
from dgm.engine.scores import evaluate, evaluation_job, explain_seed, pooled
from dgm.engine.seeds import derive_rng, derive_seed
from dgm.engine.steps import TURN, Step, Steps
from dgm.engine.stops import Stop, Stops
from dgm.errors import InputError, RunError
from dgm.settings.schema import Settings


class Engine:
    """Is asked for jobs and told their results, from wherever a ledger stands.

    Args:
        scorer: names the version of the scorer, which is saved with each evaluation.
        breeds: false if all children are offered from outside.
        briefs: false for a mutator that reads no brief.
    """

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        strategy: Strategy,
        scorer: str,
        breeds: bool,
        briefs: bool,
    ) -> None:
        self.state = SearchState(ledger, settings.score.direction, settings.search.capacity)
        self.strategy, self.elapsed = strategy, ledger.running_time()
        self._ledger, self._settings, self._lineage = ledger, settings, self.state.lineage
        self._scorer, self._breeds, self._briefs = scorer, breeds, briefs
        self._window = settings.search.window
        self._planned: dict[int, MutationJob] = {}
        self._cap: Stop | None = None
        self._next_id = 0
        self._replay()

    def ask(self) -> Job | None:
        """The next job, or None if there is none until the result of another has been told."""
        job = self._steps.next_job()
        if not job and (planned := self._next_mutation()):
            self._steps.start(planned.attempt, self._attempt(planned))
            job = self._steps.next_job()
        return job

    def tell(self, job: Job, result: Child | Verdict, seconds: float) -> None:
        """The result is saved before anything is made of it."""
        saved: Mutation | Evaluation
        match job, result:
            case MutationJob(), Child():
                saved = self._save(job.attempt, job.parents, job.saw, job.mutator, result, seconds)
            case EvaluationJob(), Verdict(outcome, log):
                drawn = (job.tree.hash, job.purpose, job.repeat, job.seed, self._scorer)
                self._ledger.add_evaluation(saved := Evaluation(*drawn, outcome, log, seconds))
        self._steps.finish(job, saved)

    def reopen(self, attempt: int) -> MutationJob | None:
        """Take back a job that was open before a resume, and has not been asked for since."""
        if job := self._planned.pop(attempt, None):
            self._steps.start(attempt, self._attempt(job))
            self._steps.next_job()
        return job

    def advance(self) -> None:
        """Commit what needs no further job."""
        self._steps.run()

    def offer(self, parent: int, child: Child, source: str) -> None:
        """Take a child that was made elsewhere from a member. `source` stands for its mutator."""
        attempt, saw = self._take_id(), len(self._lineage.attempts)
        self._steps.start(attempt, self._judge(self._save(attempt, (parent,), saw, source, child)))

    def cannot_afford(self, job: Job, cap: Stop) -> None:
        """No further attempt begins, and the job is left for a resume with a larger budget."""
        self._cap = cap
        self._steps.drop(job)

    def pass_time(self, seconds: float) -> None:
        """Like attempts, time counts from when the seed has been scored."""
        self.elapsed += seconds if self._lineage.records else 0.0

    @property
    def busy(self) -> bool:
        return self._steps.busy

    @property
    def has_room(self) -> bool:
        """Whether one more attempt may begin."""
        return self._may_begin and self._stops.within_budget(self._next_id)

    @property
    def stop(self) -> Stop | None:
        """Why the search is over. Without a window, attempts that were begun may finish first."""
        if (reached := self._stops.reached()) and (self._window or not self.busy):
            return reached
        if (limit := self._settings.stop.time) and self.elapsed >= limit:
            return Stop.TIME
        return None if self.busy else self._cap

    def halt(self) -> None:
        """End the search. Results that are told from now on are only saved."""
        self._breeds = False
        self._steps.clear()

    def assess(self, has_holdout: bool) -> None:
        """After a halt, have the winner and the seed scored in ways that steered nothing."""
        if not self._lineage.records:
            raise RunError(f"stop.{self._cap} is too low even to score the seed")
        self._steps = Steps(None)
        self._steps.start(0, self._assessment(has_holdout))

    def _attempt(self, job: MutationJob) -> Step[None]:
        (mutation,) = yield [job]
        yield from self._judge(mutation)

    def _judge(self, mutation: Mutation) -> Step[None]:
        outcome = yield from self._score(mutation, range(1))
        yield TURN
        if isinstance(outcome, Score) and self._must_prove(outcome):
            # The draw that made it a candidate was lucky by selection, so it is left out.
            outcome = yield from self._score(mutation, range(1, 1 + self._settings.score.repeats))
        self._commit(self._ended(mutation, outcome))

    def _score(self, mutation: Mutation, repeats: range) -> Step[Score | Failure | None]:
        """None for a content that an earlier attempt had."""
        if isinstance(made := mutation.outcome, Failure):
            return made
        if self._lineage.first_with(made) is not None:
            return None
        parent = self._tree_of(mutation.parents[0]) if mutation.parents else Tree()
        child = self._ledger.content.get(made)
        job = partial(evaluation_job, self._settings, mutation.attempt, child, parent)
        evaluations = yield from evaluate(self._ledger, [job(repeat=n) for n in repeats])
        if isinstance(outcome := pooled(evaluations), Failure) and not mutation.parents:
            raise InputError(explain_seed(outcome, evaluations[-1].log))
        return outcome

    def _must_prove(self, score: Score) -> bool:
        lineage = self._lineage
        return self._settings.score.noisy and (
            not lineage.records or lineage.direction.better(score, than=lineage.best.score)
        )

    def _ended(self, mutation: Mutation, outcome: Score | Failure | None) -> Attempt:
        m, tree = mutation, mutation.outcome if isinstance(mutation.outcome, str) else None
        ended = partial(Attempt, m.attempt, m.parents, tree=tree, title=m.title, mutator=m.mutator)
        if tree and (original := self._lineage.first_with(tree)) is not None:
            return ended(Status.DUPLICATE, original=original)
        if isinstance(outcome, Failure):
            return ended(Status.FAILED, failure=outcome)
        return ended(Status.SCORED, score=outcome)

    def _commit(self, attempt: Attempt) -> None:
        change = retain(self.strategy, self.state, attempt)
        self._ledger.add_attempt(attempt, change, self.elapsed)
        if not self._stops.reached():
            self._stops.check_crashes()
            self._plan(*self._released_by(attempt.id))
        elif self._window:
            self.halt()

    def _assessment(self, has_holdout: bool) -> Step[None]:
        score = self._settings.score
        wanted = {Purpose.CONFIRM: score.noisy, Purpose.HOLDOUT: has_holdout}
        jobs = [
            evaluation_job(self._settings, attempt, tree, tree, purpose, repeat)
            for attempt, tree in ((id_, self._tree_of(id_)) for id_ in (self._lineage.best.id, 0))
            for purpose in filter(wanted.get, wanted)
            for repeat in range(score.repeats if score.noisy else 1)
        ]
        yield from evaluate(self._ledger, jobs)

    @property
    def _may_begin(self) -> bool:
        return bool(self._lineage.records) and not (self._cap or self._stops.reached())

    def _next_mutation(self) -> MutationJob | None:
        if not (self._breeds and self._may_begin):
            return None
        if self.has_room and not (self._planned or self._window):
            self._plan(attempt := self._take_id())
            self._ledger.add_step(attempt, len(self._lineage.attempts))
        first = next(iter(self._planned), None)
        return self._planned.pop(first) if first and self._stops.within_budget(first) else None

    def _take_id(self) -> int:
        taken, self._next_id = self._next_id, next(self._unused_ids)
        return taken

    def _released_by(self, committed: int) -> range:
        """With a window, the attempts that see exactly the ledger up to `committed`."""
        last = committed + (self._window or 0)
        return range(last if committed else 1, last + 1) if self._window else range(0)

    def _plan(self, *attempts: int) -> None:
        settings, seed = self._settings, self._settings.search.seed
        for attempt in (attempt for attempt in attempts if attempt not in self._mutated):
            parent = choose_parent(self.strategy, self.state, derive_rng(seed, attempt, "parent"))
            mutator, brief = choose_mutator(settings, self._lineage, attempt), None
            if self._briefs:
                brief = brief_for(attempt, parent, mutator, self.state, self._ledger, settings)
            self._planned[attempt] = MutationJob(
                attempt,
                parents=(parent, brief.mate.attempt.id) if brief and brief.mate else (parent,),
                saw=len(self._lineage.attempts),
                seed=derive_seed(seed, attempt, "mutate"),
                parent=self._tree_of(parent),
                brief=brief,
                mutator=mutator,
            )

    def _save(
        self, id_: int, parents: tuple[int, ...], saw: int, by: str, child: Child, took: float = 0.0
    ) -> Mutation:
        tree = child.outcome if isinstance(child.outcome, Tree) else None
        made = child.outcome.hash if isinstance(child.outcome, Tree) else child.outcome
        mutation = Mutation(id_, parents, saw, made, child.title, child.log, took, by)
        self._ledger.add_mutation(mutation, tree)
        return mutation

    def _replay(self) -> None:
        """Fold the ledger. Each attempt that was open is planned again from what it saw then."""
        entries, pending = list(self._ledger.entries()), self._ledger.pending()
        self._mutated = {a.id for a, _ in entries} | {mutation.attempt for mutation in pending}
        were_open, by_saw = self._ledger.open_steps(), defaultdict(list)
        for attempt_id, saw in were_open.items():
            by_saw[saw].append(attempt_id)
        for saw, (attempt, change) in enumerate(entries, 1):
            self.state.apply(attempt, change)
            self._plan(*self._released_by(attempt.id), *by_saw.get(saw, ()))
        self._unused_ids = (n for n in count(1) if n not in self._mutated and n not in were_open)
        self._next_id = next(self._unused_ids)
        self._stops = Stops(self._settings, self._lineage)
        self._steps = Steps(len(entries) if self._window else None)
        for mutation in () if self._window and self._stops.reached() else pending:
            if self._stops.within_budget(mutation.attempt):
                self._steps.start(mutation.attempt, self._judge(mutation))

    def _tree_of(self, attempt: int) -> Tree:
        return self._ledger.content.get(self._lineage.scored[attempt].tree)
