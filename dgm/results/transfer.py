"""How the variants that were carried over scored in the earlier run, and in this one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dgm.results.history import History, score_columns


class Transfer(NamedTuple):
    """The bounds are those of 95% intervals.

    Attributes:
        id: the attempt that it is here, or None while it waits to be scored.
        run, old_id: where it came from.
        was_best: whether it won there.
        reason: why it has no score here, if it failed.
    """

    id: int | None
    run: str
    old_id: int
    was_best: bool
    old_score: float | None
    old_score_low: float | None
    old_score_high: float | None
    old_trials: int
    score: float | None
    score_low: float | None
    score_high: float | None
    trials: int
    reason: str | None


def transfers(history: History) -> Iterator[Transfer]:
    """For each earlier run its seed, its winner, and then the others from best to worst."""
    for tree, *then in history.ledger.note("carried") or ():
        id_ = history.lineage.first_with(tree)
        estimate = None if id_ is None else history.estimate(id_)
        failure = None if id_ is None else history.attempt(id_).failure
        reason = failure and f"{failure.stage}: {failure.reason}"
        yield Transfer._make((id_, *then, *score_columns(estimate), reason))
