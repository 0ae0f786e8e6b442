"""Makes a stored run's decisions again."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial

from archive.ledger import Ledger
from archive.records import Decision, Mutation
from archive.state import RuleError, SearchState
from archive.strategy import Strategy, choose_parent, retain
from dgm.engine.allocations import allocation_for
from dgm.engine.jobs import ScorerFacts
from dgm.engine.seeds import derive_rng
from dgm.engine.trials import Trials
from dgm.settings.schema import Settings


def choices(ledger: Ledger) -> dict[int, list[Mutation]]:
    """The mutator's work in the committed attempts, by the number of attempts that they saw."""
    by_saw = defaultdict(list)
    for mutation in map(ledger.mutation, ledger.elapsed().keys() - {0}):
        if not mutation.origin:
            by_saw[mutation.saw].append(mutation)
    return by_saw


def divergences(ledger: Ledger, strategy: Strategy) -> Iterator[str]:
    """Where this strategy decides otherwise. After a wrong eviction the rest cannot be judged."""
    try:
        yield from _Replay(ledger, strategy).divergences()
    except RuleError as error:
        yield str(error)


class _Replay:
    """Decisions from before an accepted change of the strategy or the tasks are not judged."""

    def __init__(self, ledger: Ledger, strategy: Strategy) -> None:
        settings, self._commits = Settings.of(ledger), list(ledger.commits())
        self._state = SearchState(ledger, settings.score.direction, settings.search.capacity)
        scorer = ScorerFacts(tasks=tuple(ledger.note("tasks") or ()))
        self._restart = partial(
            allocation_for, Trials(ledger, self._state, settings, scorer), strategy
        )
        self._allocation, self._seed = self._restart(), settings.search.seed
        self._since = ledger.note("strategy_since") or 0
        self._rescored = [n for n, c in enumerate(self._commits) if c.update and c.update.scorer]
        self._decisions = deque(ledger.decisions() if scorer.tasks else ())
        # In a swarm the proposers choose the parents.
        self._mutations = {} if scorer.tasks or ledger.note("swarm") else choices(ledger)
        self._open: dict[int | None, Decision] = {}

    def divergences(self) -> Iterator[str]:
        state, steps = self._state, 0
        for index, commit in enumerate(self._commits):
            attempt, is_judged = commit.attempt, len(state.lineage.attempts) >= self._since
            if not (attempt and is_judged):
                state.apply(commit)
            elif (
                again := retain(self._allocation.strategy, state, attempt, commit.update)
            ) != commit.change:
                yield f"attempt {attempt.id} led to {commit.change}, and now leads to {again}"
                return
            if index in self._rescored:
                self._allocation = self._restart()
            if is_current := index >= max(self._rescored, default=0):
                self._allocation.replay(commit)
            steps += commit.step is not None
            self._open.pop(commit.step, None)
            is_judged = (
                is_judged and index not in self._rescored and index + 1 not in self._rescored
            )
            yield from self._steps(steps, is_judged and is_current)
            if attempt and is_judged:
                yield from self._parents()

    def _steps(self, saw: int, is_judged: bool) -> Iterator[str]:
        while self._decisions and self._decisions[0].saw <= saw:
            made = self._decisions.popleft()
            if is_judged and not made.is_given:
                again = self._allocation.decide(made.step, made.room, self._open.values())
                if not (again and again[:4] == made[:4]):
                    yield f"step {made.step} was {_described(made)}, and is now {_described(again)}"
            self._open[made.step] = made

    def _parents(self) -> Iterator[str]:
        for mutation in self._mutations.get(len(self._state.lineage.attempts), ()):
            rng = derive_rng(self._seed, mutation.attempt, "parent")
            parent = choose_parent(self._allocation.strategy, self._state, rng, mutation.progress)
            if parent != mutation.parents[0]:
                had = f"attempt {mutation.attempt} has the parent {mutation.parents[0]}"
                yield f"{had}, and the sampler chooses {parent}"


def _described(decision: Decision | None) -> str:
    if decision is None:
        return "none"
    what = (
        f"a trial of {decision.attempt}"
        if decision.parent is None
        else f"a child of {decision.parent}"
    )
    return f"{what} on {list(decision.tasks)}"
