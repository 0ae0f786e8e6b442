"""The ways to share trials among variants and tasks."""

from collections.abc import Callable

from archive.strategy import Strategy
from dgm.engine.allocations.base import Allocation
from dgm.engine.allocations.fixed import All, Minibatch, Staged
from dgm.engine.allocations.huxley import Huxley
from dgm.engine.allocations.race import Race
from dgm.engine.trials import Trials


def _adaptive(trials: Trials, strategy: Strategy) -> Allocation:
    from dgm.engine.allocations.adaptive import Adaptive  # Its linear algebra is slow to import.

    return Adaptive(trials, strategy)


ALLOCATIONS: dict[str, Callable[[Trials, Strategy], Allocation]] = {
    "adaptive": _adaptive,
    "all": All,
    "staged": Staged,
    "huxley": Huxley,
    "minibatch": Minibatch,
}


def allocation_for(trials: Trials, strategy: Strategy) -> Allocation:
    """With one task there is nothing to share, but noise still calls for repeats."""
    if trials.scorer.tasks:
        return ALLOCATIONS[trials.settings.search.allocation](trials, strategy)
    return (Race if trials.settings.score.noisy else Allocation)(trials, strategy)
