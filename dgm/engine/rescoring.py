"""After a change of scorer: scores the archive again, so that old and new scores never meet."""

from __future__ import annotations

from dataclasses import replace

from archive.records import Commit, Estimate, Failure, Score, Update
from dgm.engine.allocations.base import Candidate, Finding
from dgm.engine.planner import Planner
from dgm.engine.steps import Step
from dgm.engine.trials import Trials, explain_seed
from dgm.errors import InputError


def rescore(trials: Trials, planner: Planner) -> Step[Update]:
    """The seed, the best and the members. All others keep a score that is marked as outdated.

    Each is taken into the state as it is scored, and the one update that says all is returned.
    """
    state, version = trials.state, trials.scorer.version
    ids = dict.fromkeys([0, state.lineage.best.id, *state.archive])
    state.apply(Commit(None, update=(whole := Update(scorer=version))))
    trials.only = version
    planner.restart()
    for id_ in ids:
        room = planner.budget.room(None, [*planner.open.values()])
        room = room._replace(trials=room.trials and max(0, room.trials - whole.spent))
        if not (decision := planner.allocation.first_look(id_, room)):
            raise InputError("stop.trials leaves too few to score the archive again; raise it")
        candidate = Candidate(decision, tree := trials.tree_of(id_), tree)
        found = yield from planner.allocation.examine(candidate)
        if isinstance(found, Failure):
            outcome, update = Finding(found)
        else:
            outcome, update = yield from planner.allocation.conclude(candidate, found)
        if isinstance(outcome, Failure) and id_ == 0:
            raise InputError(explain_seed(outcome, ""))
        if isinstance(outcome, Score):
            exact = {id_: Estimate(outcome, outcome.value, outcome.value, 1)}
            state.apply(Commit(None, update=(update := update or Update(spent=1, estimates=exact))))
            whole = replace(
                whole,
                spent=whole.spent + update.spent,
                observations=whole.observations + update.observations,
                estimates={**whole.estimates, **update.estimates},
                best=update.best,
            )
    return whole
