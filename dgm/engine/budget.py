"""How much of a run's budget is left for its next step."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection

from archive.records import Decision, Purpose, Room
from dgm.engine.stops import Stop
from dgm.engine.trials import Trials
from dgm.errors import InputError
from dgm.settings.schema import StopSettings

LATE = 0.88
"""The share of the budget after which no child is made, since it could not be tried enough."""
USUAL_PACE, FASTEST_PACE = 13.0, 8.0
"""Trials for each child: where the budget does not say, and however many attempts it allows."""
CONFIRMING = 0.1
"""The most of `stop.trials` that is kept back to confirm the winner."""


class Budget:
    """It keeps back what the winner's assessment will need.

    Attributes:
        spent: the trials that committed steps have used.
        elapsed: the seconds since the seed was scored, over all resumes.
        metered: what calls to models have used, by the name of its cap.
        binding: the limit that was nearest when room was last asked for.
        given: in order, the attempts whose variants the user gave. `stop.attempts` leaves them out.
        apart: as for a Room.
    """

    def __init__(self, trials: Trials) -> None:
        self._trials, self.given, self.apart = trials, trials.ledger.given(), 0
        self.spent, self.elapsed = 0, trials.ledger.running_time()
        self.metered = {Stop.COST: 0.0, Stop.TOKENS: 0.0}
        self.binding = Stop.ATTEMPTS
        is_paid = self._stop.cost or trials.scorer.tasks
        self._cost, self._priced = trials.ledger.trial_costs() if is_paid else (0.0, 0)
        self._of_mutations = trials.ledger.mutation_costs() if is_paid else 0.0
        self._confirmed = trials.ledger.trial_counts()[Purpose.CONFIRM] if self._stop.trials else 0

    @property
    def _stop(self) -> StopSettings:
        return self._trials.settings.stop

    @property
    def cost(self) -> float:
        """A trial's own cost may include its calls to models, but never a mutator's."""
        return max(self._cost + self._of_mutations, self.metered[Stop.COST])

    def children_before(self, attempt: int) -> int:
        """How many attempts with a lower id were the mutator's."""
        return attempt - 1 - bisect_left(self.given, attempt)

    def allows(self, attempt: int) -> bool:
        return self._stop.attempts is None or self.children_before(attempt) < self._stop.attempts

    def add_cost(self, cost: float | None) -> None:
        self._cost, self._priced = self._cost + (cost or 0.0), self._priced + (cost is not None)

    def add_mutation(self, attempt: int) -> None:
        if self._trials.scorer.tasks:
            self._of_mutations += self._trials.ledger.mutation_costs(attempt)

    def check_costs(self) -> None:
        """A cap that could never be reached is a mistake. Two children are enough to tell."""
        is_silent = self._stop.cost and not (self._cost or self.metered[Stop.COST])
        if is_silent and self._trials.scorer.tasks and len(self._trials.state.lineage.scored) > 2:
            raise InputError("stop.cost needs a model with a price, or trials that return a `cost`")

    @property
    def pairs_to_confirm(self) -> int:
        """How many fresh trials of the winner, each beside one of the seed, are worth having."""
        score, scorer = self._trials.settings.score, self._trials.scorer
        if not scorer.tasks:
            return score.repeats * score.noisy
        return 0 if any(scorer.holdout) else min(max(len(scorer.tasks), 30 * score.noisy), 60)

    def left_to_confirm(self, own: int) -> float:
        """`own` of the confirming trials that were saved before this start are this winner's."""
        return (self._stop.trials or math.inf) - self.spent - self._confirmed + own

    def room(self, attempt: int | None, open_: Collection[Decision]) -> Room:
        stop, children = self._stop, self.children_before(attempt or 0)
        made = (children + 1) / (stop.attempts or math.inf)
        if attempt is not None and not self.allows(attempt):
            attempt = None
        shares = [self.elapsed / (stop.time or math.inf)]
        shares += [used / (getattr(stop, cap) or math.inf) for cap, used in self.metered.items()]
        if not (stop.trials or self._trials.scorer.tasks):
            # Under a window, a parent may not hang on which jobs happen to have ended.
            progress = made if self._trials.settings.search.window else max(made, *shares)
            return Room(attempt, progress=min(1.0, progress))
        promised = sum(decision.trials for decision in open_)
        left, pace = dict[Stop, int](), USUAL_PACE
        if stop.trials:
            whole = stop.trials - min(2 * self.pairs_to_confirm, int(CONFIRMING * stop.trials))
            left[Stop.TRIALS] = whole - self._confirmed - self.spent - promised
            shares.append(1 - left[Stop.TRIALS] / whole)
            pace = max(FASTEST_PACE, LATE * whole / stop.attempts) if stop.attempts else pace
        if stop.cost and self._cost:
            used, each = self.cost, self._cost / self._priced
            kept = 2 * max(self.pairs_to_confirm, len(self._trials.scorer.holdout)) * each
            whole_cost = stop.cost - min(kept, stop.cost / 2)
            left[Stop.COST] = math.floor((whole_cost - used) / each) - promised
            shares.append(used / whole_cost)
        self.binding = min(left, key=left.__getitem__, default=Stop.ATTEMPTS)
        trials = max(0, left[self.binding]) if left else None
        if attempt is None and trials and self.binding is Stop.TRIALS:
            self.binding = Stop.ATTEMPTS
        progress = min(1.0, max(made, *shares))
        return Room(attempt, trials, pace, max(shares) >= LATE, progress, children, self.apart)
