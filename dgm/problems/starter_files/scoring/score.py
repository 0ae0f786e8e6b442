"""Agents and variants never see this folder. The variant runs in a sandbox of its own."""

import math
from typing import Any


def score(variant: Any) -> dict[str, object]:
    """Steers the search."""
    return measure(variant, [step / 10 for step in range(-10, 11)])


def holdout(variant: Any) -> dict[str, object]:
    """Optional. Scores the winner on data that steered nothing."""
    return measure(variant, [step / 10 + 0.05 for step in range(-10, 10)])


def measure(variant: Any, points: list[float]) -> dict[str, object]:
    answers = variant.map("solution.predict", points)
    errors = {x: abs(answer - math.exp(x)) for x, answer in zip(points, answers, strict=True)}
    worst = max(points, key=errors.__getitem__)
    return {
        "score": sum(errors.values()) / len(errors),
        "worst_error": errors[worst],
        "feedback": f"The largest error is at x = {worst}.",
    }
