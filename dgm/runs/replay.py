"""Makes a stored run's decisions again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from archive.ledger import Ledger
from archive.records import Mutation
from archive.state import RuleError, SearchState
from archive.strategy import Strategy, choose_parent, retain
from dgm.engine.seeds import derive_rng
from dgm.settings.schema import Settings


def choices(ledger: Ledger) -> dict[int, list[Mutation]]:
    """The mutations of the committed attempts, by the number of attempts that they saw."""
    by_saw = defaultdict(list)
    for mutation in map(ledger.mutation, ledger.elapsed().keys() - {0}):
        by_saw[mutation.saw].append(mutation)
    return by_saw


def divergences(ledger: Ledger, strategy: Strategy) -> Iterator[str]:
    """Where this strategy decides otherwise. After a wrong eviction the rest cannot be judged."""
    settings, since = Settings.of(ledger), ledger.note("strategy_since") or 0
    state = SearchState(ledger, settings.score.direction, settings.search.capacity)
    chosen = {} if ledger.note("swarm") else choices(ledger)  # There the proposers choose.
    try:
        for saw, (attempt, change) in enumerate(list(ledger.entries()), 1):
            if saw <= since:
                state.apply(attempt, change)
            elif (again := retain(strategy, state, attempt)) != change:
                yield f"attempt {attempt.id} led to {change}, and now leads to {again}"
                return
            for mutation in chosen.get(saw, ()) if saw > since else ():
                rng = derive_rng(settings.search.seed, mutation.attempt, "parent")
                if (parent := choose_parent(strategy, state, rng)) != mutation.parents[0]:
                    had = f"attempt {mutation.attempt} has the parent {mutation.parents[0]}"
                    yield f"{had}, and the sampler chooses {parent}"
    except RuleError as error:
        yield str(error)
