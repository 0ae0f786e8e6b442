"""Compares texts line by line, whatever their indentation, in linear time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from rapidfuzz import fuzz

_GAP = re.compile(r"(?:#|//|/\*|<!--)? ?[\[(]?(?:\.\.\.|\u2026).*")
_COMPARED = 5000
"""Characters, since a fuzzy comparison takes quadratic time."""


def is_alike(old: str, new: str) -> bool:
    if not old.strip():
        return False
    return (
        fuzz.ratio(old[:_COMPARED], new[:_COMPARED]) >= 60 or Lines(old).share_in(Lines(new)) >= 0.5
    )


class Lines:
    """The lines of a text that are not blank, without the space around them."""

    def __init__(self, text: str) -> None:
        self.all = [bare for line in text.split("\n") if (bare := line.strip())]

    def __len__(self) -> int:
        return len(self.all)

    def __iter__(self) -> Iterator[str]:
        return iter(self.all)

    def __contains__(self, line: str) -> bool:
        return line in self._distinct

    def share_in(self, other: Lines) -> float:
        """How many of these lines the other text has too, from 0 to 1."""
        return sum(line in other for line in self) / max(1, len(self))

    def has_in_order(self, part: Lines) -> bool:
        """Whether striking out lines would leave `part`."""
        remaining = iter(self)
        return all(line in self and line in remaining for line in part)

    def has_excerpt(self, part: Lines) -> bool:
        """Whether `part` is a run of these lines, or several runs with `...` between them."""
        runs: list[list[str]] = [[]]
        for line in part:
            if line in self:
                runs[-1].append(line)
            elif _GAP.fullmatch(line):
                runs.append([])
            else:
                return False
        at = 0
        for run in filter(None, runs):
            if (at := self._joined.find(wanted := "\n".join(["", *run, ""]), at)) < 0:
                return False
            at += len(wanted) - 1
        return True

    @cached_property
    def _distinct(self) -> frozenset[str]:
        return frozenset(self.all)

    @cached_property
    def _joined(self) -> str:
        return "\n".join(["", *self.all, ""])
