"""Packs the data that a saved page holds and a served one fetches, each part under a path."""

from __future__ import annotations

import base64
import gzip
import json
import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from archive.lineage import front
from archive.records import Attempt
from dgm.results.numbers import plain_reason, score_text, span
from dgm.results.report import details, trials
from dgm.results.scene import Scene
from dgm.text import one_line

_NUMBER = re.compile(r"\d{1,9}")
_MOST_WITH_DIFFS = 200
"""With more attempts than this, a saved page has diffs from seed and winner only for the best."""


class PageParts:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._history = scene, scene.history

    def get(self, path: str) -> str | None:
        """Return the packed part at a path, or None if there is no such part."""
        kind, *rest = path.split("/")
        if not all(map(_NUMBER.fullmatch, rest)):
            return None
        match kind, [int(number) for number in rest]:
            case "batch", [number]:
                return packed(details.batch(self._history, number))
            case "diff", [first, second]:
                return packed(details.diff_between(self._history, first, second))
            case "cells", []:
                return packed(trials.cells(self._scene))
            case "traces", [number]:
                return packed(trials.traces(self._history, number, self._trace_limit))
        return None

    def saved(self) -> Iterator[str]:
        """Yield the paths of the parts that a saved page holds."""
        scene, count = self._scene, len(self._scene.lineage.attempts)
        yield from (f"batch/{number}" for number in range(math.ceil(count / details.BATCH)))
        for id_ in scene.lineage.scored if count <= _MOST_WITH_DIFFS else scene.leaders:
            yield from (f"diff/{other}/{id_}" for other in sorted({0, scene.winner} - {id_}))
        yield "cells"
        if scene.grid.has_tasks:
            yield from (f"traces/{number}" for number in range(math.ceil(count / trials.BATCH)))

    @cached_property
    def _trace_limit(self) -> int:
        return trials.trace_limit(self._history)


def packed(data: object) -> str:
    """Return data as compressed JSON in base 64, in which nothing can look like markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def overview(scene: Scene) -> dict[str, Any]:
    """Return what the page needs to draw every attempt, and to replay the archive."""
    return {
        "attempts": [_mark(scene, attempt) for attempt in scene.lineage.attempts.values()],
        "winner": scene.winner,
        "family": list(scene.family),
        "stones": scene.stones,
        "records": list(scene.records),
        "axis": scene.score_axis._asdict(),
        "ticks": scene.shades.ticks,
        "label": scene.score_label,
        "depthLabel": scene.depth_label,
        "sign": scene.lineage.direction.signed(1),
        "hasTasks": scene.grid.has_tasks,
        "noun": scene.grid.noun,
        "objectives": scene.objective_labels,
        "front": front(scene.lineage) if scene.objective_labels else [],
    }


def _mark(scene: Scene, attempt: Attempt) -> dict[str, Any]:
    change, score, failure = scene.history.changes[attempt.id], attempt.score, attempt.failure
    estimate = scene.history.estimate(attempt.id)
    is_exact = not estimate or (estimate.low is not None and estimate.low == estimate.high)
    mark = {
        "id": attempt.id,
        "parents": attempt.parents,
        "generation": scene.lineage.generation[attempt.id],
        "depth": scene.depths[attempt.id],
        "isCopy": (attempt.id in scene.near_copies and attempt.id not in scene.stones) or None,
        "isTuned": attempt.id in scene.folded or None,
        "height": round(scene.heights[attempt.id], 3),
        "status": attempt.status.value,
        "score": score and score.value,
        "shown": score and score_text(estimate),
        "interval": None if is_exact else estimate and span(estimate.low, estimate.high),
        "trials": None if is_exact else estimate and estimate.trials,
        "scoreStage": score and score.stage,
        "shade": score and round(scene.shades.of[attempt.id], 3),
        "stage": failure and one_line(failure.stage, 40),
        "original": attempt.original,
        "title": one_line(attempt.title, 200),
        "mutator": one_line(attempt.mutator, 60),
        "origin": attempt.origin,
        "point": list(scene.history.objectives(attempt.id).values()) or None,
        "admitted": change.admitted,
        "evictions": [(e.member, one_line(plain_reason(e.reason), 200)) for e in change.evictions],
    }
    return {name: value for name, value in mark.items() if value is not None}
