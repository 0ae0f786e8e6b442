"""What the page needs to draw every attempt, and to replay the archive."""

from __future__ import annotations

from typing import Any

from archive.front import front
from archive.records import Attempt
from dgm.results.numbers import plain_reason, score_text, span
from dgm.results.scene import Scene
from dgm.text import one_line


def overview(scene: Scene) -> dict[str, Any]:
    """The attempts are in the order they arrived."""
    return {
        "attempts": [_mark(scene, attempt) for attempt in scene.lineage.attempts.values()],
        "winner": scene.winner,
        "family": list(scene.family),
        "stones": scene.stones,
        "records": list(scene.records),
        "axis": scene.score_axis._asdict(),
        "ticks": scene.shades.ticks,
        "label": scene.score_label,
        "sign": scene.lineage.direction.signed(1),
        "hasTasks": scene.grid.has_tasks,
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
