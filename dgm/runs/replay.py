"""Makes the decisions of a stored run again, to check that they follow from its records."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator

from archive.ledger import Ledger
from archive.notes import ProblemSource, ScorerRecord
from archive.records import Decision, Mutation
from archive.state import RuleError, SearchState
from dgm.engine.jobs import ScorerFacts
from dgm.engine.loop import Loop
from dgm.engine.rules import OwnParts, rules_for
from dgm.engine.trials import TrialRunner
from dgm.problems.problem import scope_of
from dgm.settings.schema import Settings


def choices(ledger: Ledger) -> dict[int, list[Mutation]]:
    """Return the mutator's committed work, by the number of attempts before each was decided."""
    found = defaultdict(list)
    for mutation in map(ledger.mutation, ledger.elapsed().keys() - {0}):
        if not mutation.origin:
            found[mutation.attempts_before].append(mutation)
    return found


def divergences(ledger: Ledger, own: OwnParts) -> Iterator[str]:
    """Describe where today's parts decide otherwise. A wrong eviction ends the check."""
    try:
        yield from _divergences(ledger, own)
    except RuleError as error:
        yield str(error)


def _divergences(ledger: Ledger, own: OwnParts) -> Iterator[str]:
    settings, scorer = Settings.of(ledger), ScorerFacts(tasks=ledger.read(ScorerRecord).tasks)
    state = SearchState(ledger, settings.score.direction, settings.search.capacity)
    runner = TrialRunner(ledger, state, settings, scorer)
    scope = scope_of(settings, ledger.read(ProblemSource).mutable_folder)
    loop = Loop(runner, rules_for(settings, scorer, own), scope.is_mutable)
    decisions, steps, open_ = deque(ledger.decisions()), 0, dict[int | None, Decision]()
    recorded = {each.attempt: each.parent for each in decisions if each.parent is not None}
    mutations = (
        {} if ledger.read(ProblemSource).swarm else choices(ledger)
    )  # Proposers choose parents.
    for commit in ledger.commits():
        again = (loop.apply(commit) if commit.attempt else state.apply(commit)).change
        if commit.attempt and again != commit.change:
            yield f"attempt {commit.attempt.id} led to {commit.change}, and now leads to {again}"
            return
        steps += commit.step is not None
        open_.pop(commit.step, None)
        while decisions and decisions[0].steps_before <= steps:
            made = decisions.popleft()
            now = made if made.is_given else loop.decide(made.step, made.left, open_.values())
            if not (now and (now[:4], now.tuning) == (made[:4], made.tuning)):
                yield f"step {made.step} was {_described(made)}, and is now {_described(now)}"
            open_[made.step] = made
        for mutation in mutations.pop(len(state.lineage.attempts), ()):
            id_, had = mutation.attempt, mutation.parents[0]
            parent = (
                recorded[id_] if id_ in recorded else loop.choose_parent(id_, mutation.progress)
            )
            if parent != had:
                yield f"attempt {id_} has the parent {had}, and the sampler chooses {parent}"


def _described(decision: Decision | None) -> str:
    if decision is None:
        return "none"
    if decision.parent is None:
        return f"a trial of {decision.attempt} on {list(decision.tasks)}"
    return f"a child of {decision.parent} on {list(decision.tasks)}"
