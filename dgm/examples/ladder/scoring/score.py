"""Check a word ladder, and score it by how near its last word is to the goal."""

from itertools import pairwise
from pathlib import Path
from typing import Protocol

START, GOAL = "asp", "man"
WORDS = Path(__file__).parents[1] / "context" / "words.txt"


class Variant(Protocol):
    """The part of the referee's interface that this scorer uses."""

    def read(self, path: str, /) -> str:
        """Return the text of a file in the variant."""


def score(variant: Variant) -> dict[str, object]:
    """Sum the distances in the alphabet between the last word's letters and the goal's."""
    ladder, words = variant.read("ladder.txt").split(), set(WORDS.read_text().split())
    if ladder[:1] != [START]:
        raise ValueError(f"the ladder must start at {START!r}")
    for rung, word in pairwise(ladder):
        if word not in words:
            raise ValueError(f"{word!r:.20} is not in context/words.txt")
        if sum(map(str.__ne__, rung, word)) != 1:
            raise ValueError(f"{rung!r} and {word!r} must differ in exactly one letter")
    offsets = [ord(ours) - ord(wanted) for ours, wanted in zip(ladder[-1], GOAL, strict=True)]
    return {"distance": sum(map(abs, offsets)), "behavior": offsets, "rungs": len(ladder)}
