"""The allocation of the Huxley-Gödel Machine (arXiv 2510.21614)."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from archive.records import Decision, Room
from archive.strategies.controls import KeepAll
from archive.strategy import Strategy
from dgm.engine.allocations.revising import Revising
from dgm.engine.seeds import derive_rng
from dgm.engine.trials import Trials
from dgm.errors import InputError

WIDENING = 0.6
PERCENTILE = 0.05


class Huxley(Revising):
    """A child is made when trials^0.6 reaches the size of the tree. Else one untried task is run.

    The parent has the highest draw from Beta(1 + passes, 1 + failures) over its clade, and the
    variant to try the highest over its own. The winner has the best low percentile of its own.
    """

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        self._parents: list[int | None] = []
        self._own, self._clade = np.ones((0, 2)), np.ones((0, 2))
        super().__init__(trials, Strategy(strategy.sampler, KeepAll()))

    def decide(self, step: int, room: Room, open_: Collection[Decision]) -> Decision | None:
        rng = derive_rng(self._settings.search.seed, step, "step")
        size = len(self._ids) + sum(decision.parent is not None for decision in open_)
        if not self._allows(room, 1):
            return None
        is_due = self._total(open_) ** WIDENING >= size - 1e-9
        if not (is_due and (room.attempt is not None or room.trials is None)):
            for row in np.argsort(-rng.beta(*self._own.T)).tolist():
                begun = self._begun(row, open_)
                if not begun.all():
                    return self._retry(row, int(rng.choice(np.flatnonzero(begun == 0))), begun)
        if room.attempt is None:
            return None
        return Decision(room.attempt, self._ids[np.argmax(rng.beta(*self._clade.T))], trials=0)

    def first_look(self, attempt: int, room: Room, tasks: int | None = None) -> Decision | None:
        if tasks is not None:
            return super().first_look(attempt, room, tasks)
        rng = derive_rng(self._settings.search.seed, attempt, "first")
        task = self._tasks[rng.integers(len(self._tasks))]
        return Decision(attempt, tasks=(task,)) if self._allows(room, 1) else None

    def _add(self, parent: int | None) -> None:
        self._parents.append(parent)
        self._own, self._clade = (np.vstack([table, (1, 1)]) for table in (self._own, self._clade))

    def _observe(self, row: int, column: int, merit: float) -> None:
        if not 0 <= merit <= 1:
            raise InputError(
                f"the allocation huxley counts passes, so it needs scores in 0..1, and not "
                f"{self._turned(merit):g}. Start a new run with another search.allocation."
            )
        self._own[row] += merit, 1 - merit
        above: int | None = row
        while above is not None:
            self._clade[above] += merit, 1 - merit
            above = self._parents[above]

    def _bands(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        from scipy.special import betaincinv

        passes, failures = self._own[rows].T
        ends = (betaincinv(passes, failures, share) for share in (0.025, 0.975))
        return np.column_stack([passes / (passes + failures), *ends])

    def _leader(self) -> int:
        from scipy.special import betaincinv

        return int(betaincinv(self._own[:, 0], self._own[:, 1], PERCENTILE).argmax())
