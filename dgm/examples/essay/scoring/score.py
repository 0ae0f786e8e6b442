"""A model marks the essay on each criterion. Mutators see the marks, and not the weights."""

from typing import Any

import dgm_model

RUBRIC = {
    "clear": ("Could a sixteen-year-old follow every sentence on a first reading?", 3),
    "concrete": ("Does one specific, memorable example carry the argument?", 4),
    "sound": ("Is the reasoning correct, and honest about when it does not hold?", 2),
    "lean": ("Does every sentence earn its place?", 1),
}


def score(variant: Any) -> dict[str, object]:
    essay = variant.read("essay.md")
    return {**dgm_model.judge(essay, RUBRIC), "words": len(essay.split())}
