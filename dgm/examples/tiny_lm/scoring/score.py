"""Bits per byte on the language reference that comes with Python, so nothing is downloaded.

Its text differs between versions of Python, and so do scores. The bytes are renumbered, so that
the copy in a variant's own sandbox is of no use as it is. The scorer keeps the clock, normalises
the logits itself, and shows no byte before it has been predicted.
"""

from math import exp, log
from pydoc_data.topics import topics
from random import Random
from statistics import fmean
from typing import Any

SECONDS, GRACE = 10, 2
BLOCK, CONTEXT, STEPS = 2048, 64, 6


def score(variant: Any) -> dict[str, object]:
    return measure(variant, part=0)


def holdout(variant: Any) -> dict[str, object]:
    return measure(variant, part=1)


def measure(variant: Any, part: int) -> dict[str, object]:
    """Of every ten blocks, one is for the score, one is held out, and eight are for training."""
    text = corpus()
    blocks = [text[start : start + BLOCK] for start in range(0, len(text) - BLOCK, BLOCK)]
    training = [byte for number, block in enumerate(blocks) if number % 10 > 1 for byte in block]
    span = CONTEXT + STEPS
    passages = [b[at : at + span] for b in blocks[part::10] for at in range(0, BLOCK - span, span)]

    variant.call("model.prepare")
    variant.map("model.train", [(training, SECONDS, variant.seed)], timeout=SECONDS + GRACE)
    costs = []
    for step in range(STEPS):
        contexts = [passage[step : step + CONTEXT] for passage in passages]
        [rows] = variant.map("model.predict", [contexts], timeout=SECONDS / 2)
        costs += [bits(row, p[step + CONTEXT]) for row, p in zip(rows, passages, strict=True)]
    return {"bits_per_byte": fmean(costs)}


def corpus() -> list[int]:
    """Each paragraph once, since the topics repeat one another."""
    paragraphs = (
        " ".join(p.split()) for name in sorted(topics) for p in topics[name].split("\n\n")
    )
    numbers = Random(0).sample(range(256), 256)
    return [numbers[byte] for byte in "\n".join(dict.fromkeys(paragraphs)).encode()]


def bits(logits: list[float], byte: int) -> float:
    if len(logits) != 256:
        raise ValueError("predict must return 256 logits for each context")
    top = max(logits)
    return (log(sum(exp(logit - top) for logit in logits)) + (top - logits[byte])) / log(2)
