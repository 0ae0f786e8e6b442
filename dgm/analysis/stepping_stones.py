"""The winner's ancestors that a greedy ratchet would have thrown away."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from archive.lineage import Lineage


class SteppingStone(NamedTuple):
    """An ancestor of the winner that was no better than the best when it arrived.

    Attributes:
        best_then: the best score when it arrived.
        below_best: how much worse than that it was; None if it stopped at an earlier stage.
        waited: attempts from its arrival to that of its child on the winner's path.
        led_to: its first descendant on that path to set a new best.
    """

    id: int
    generation: int
    score: float
    best_then: float
    below_best: float | None
    waited: int
    led_to: int
    led_to_score: float


def stepping_stones(lineage: Lineage) -> Iterator[SteppingStone]:
    """From the seed's end of the winner's path to the winner's."""
    if not lineage.records:
        return
    path = list(lineage.ancestry(lineage.best.id))[::-1]
    arrival = {attempt: index for index, attempt in enumerate(lineage.attempts)}
    record_times = [time for time, _ in lineage.records]
    record_ids = {member.id for _, member in lineage.records}
    breakthroughs = (lineage.scored[ancestor] for ancestor in path if ancestor in record_ids)
    led_to = next(breakthroughs)
    for ancestor, child in pairwise(path):
        if ancestor in record_ids:
            led_to = next(breakthroughs)
            continue
        score = lineage.scored[ancestor].score
        best = lineage.records[bisect_left(record_times, arrival[ancestor]) - 1][1].score
        yield SteppingStone(
            id=ancestor,
            generation=lineage.generation[ancestor],
            score=score.value,
            best_then=best.value,
            below_best=abs(best.value - score.value) if best.stage == score.stage else None,
            waited=arrival[child] - arrival[ancestor],
            led_to=led_to.id,
            led_to_score=led_to.score.value,
        )
