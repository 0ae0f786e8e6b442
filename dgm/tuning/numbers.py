"""Lists the numbers of a variant that may be tuned, and writes new values in their places."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from archive.tree import File, Tree
from dgm.tuning.literals import LIKELY, NUMBER, Literal, literals_in
from dgm.tuning.python import literals_in_python
from viability.checks import changeable_lines

MOST_NUMBERS, LARGEST_FILE, MOST_BYTES = 300, 1 << 20, 4 << 20
"""Only the most promising numbers are tuned, from files up to this size, and this much in all."""
RANGED = 10 * LIKELY
"""A number whose range a comment gives is this promising."""

_NO_SETTINGS = re.compile(
    r"(?i)(^|/)(\.|(tests?|docs?|node_modules)/|(test_[^/]*|conftest|setup)\.py$|licen[cs]e|"
    r"(package(-lock)?|tsconfig)\.json$|(pyproject|cargo)\.toml$|requirements|version$)|[._]test\."
)
_COMMENT = re.compile(
    r"(?i)(?:#|//|/\*|--|[;!%])[ \t]*"
    r"(?:(?P<pin>(?:no|do ?n[o']t)[ -]?tune\b|(?:pin(?:ned)?|fixed)\W*$)|"
    r"(?:[^\n]{0,200}?[ ,;(])?(?:tune|(?P<loose>range))[ \t]*[:=][ \t]*(?P<said>.*))"
)
_PINS = re.compile(r"(?i)(no|off|false|never|pin|pinned|fixed)\b")
_RANGE = re.compile(
    rf"(?i)(?:log\s*|from\s+)?[\[(]?\s*({NUMBER})(?:\s*(?:\.\.+|to|[,:…\u2013\u2014-])\s*|\s+)({NUMBER})"
)

Values = tuple[float, ...]


class Number(NamedTuple):
    """Describes one number of a variant. `low` and `high` are endless unless they are known."""

    path: str
    start: int
    end: int
    line: int
    name: str
    value: float
    is_whole: bool
    promise: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def label(self) -> str:
        return self.name or f"line {self.line}"

    def written(self, value: float) -> str:
        """Write a value so that it keeps its type in every language, YAML 1.1 included."""
        if self.is_whole:
            return str(round(value))
        digits, e, exponent = repr(float(value) + 0.0).partition("e")
        return digits + ".0" * ("." not in digits) + e + exponent


@dataclass(frozen=True)
class Numbers:
    """Holds a variant, and its numbers in the order in which they stand in it.

    Attributes:
        faults: The comments about tuning that could not be read. Their numbers are left alone.
    """

    tree: Tree
    each: tuple[Number, ...]
    faults: tuple[str, ...] = ()

    @classmethod
    def of(cls, tree: Tree, seed: Tree, is_mutable: Callable[[str], bool], blocks: bool) -> Numbers:
        """Find a variant's numbers. With `blocks`, EVOLVE-BLOCK markers say what may change."""
        changed, found, faults = seed.diff(tree), list[Number](), list[str]()
        files = [
            (path not in changed, len(file.data), path, file)
            for path, file in tree.files()
            if file.kind != "link" and len(file.data) <= LARGEST_FILE
            if is_mutable(path) and not _NO_SETTINGS.search(path)
        ]
        files.sort(key=lambda each: each[:3])
        for total, (is_old, _, path, file) in zip(
            accumulate(f[1] for f in files), files, strict=True
        ):
            if total <= MOST_BYTES:
                interest = 0.3 if is_old and changed and len(files) > 10 else 1.0
                for number in _numbers_in(path, file, blocks, faults):
                    found.append(number._replace(promise=number.promise * interest))
        best = sorted(found, key=lambda number: -number.promise)[:MOST_NUMBERS]
        return cls(tree.bare, tuple(sorted(best)), tuple(faults))

    @property
    def values(self) -> Values:
        return tuple(number.value for number in self.each)

    def with_values(self, values: Sequence[float]) -> Tree:
        """Return the variant with these values. All other text stays as it is."""
        change = {}
        for path, places in groupby(zip(self.each, values, strict=True), lambda n: n[0].path):
            file, pieces, done = self._file(path), list[str](), 0
            text = file.text
            for number, value in places:
                if value != number.value:
                    pieces += text[done : number.start], number.written(value)
                    done = number.end
            data = "".join([*pieces, text[done:]]).encode(errors="surrogateescape")
            change[path] = File(data, file.kind) if pieces else file
        return self.tree.apply(change)

    def values_in(self, tuned: Tree) -> Values | None:
        """Read back what `with_values` wrote, or return None if other text differs too."""
        values, literal = [], re.compile(NUMBER)
        for path, numbers in groupby(self.each, lambda number: number.path):
            old, file, shift = self._file(path).text, tuned.get(path), 0
            new, done = file.text if file else "", 0
            for number in numbers:
                found = literal.match(new, number.start + shift)
                if not (found and new.startswith(old[done : number.start], done + shift)):
                    return None
                values.append(float(found[0]))
                done, shift = number.end, found.end() - number.end
        return tuple(values)

    def described(self, before: Values, after: Values, most: int = 6) -> str:
        """Say which numbers differ, as in `rate 0.1 → 0.25, steps 10 → 30`."""
        changes = [
            f"{number.label} {number.written(old)} → {number.written(new)}"
            for number, old, new in zip(self.each, before, after, strict=True)
            if old != new
        ]
        more = f" and {len(changes) - most} more" * (len(changes) > most)
        return ", ".join(changes[:most]) + more

    def _file(self, path: str) -> File:
        file = self.tree.get(path)
        assert file, "each number was found in a file"
        return file


def _numbers_in(path: str, file: File, blocks: bool, faults: list[str]) -> Iterator[Number]:
    text = file.text
    literals = literals_in_python(text) if path.endswith(".py") else literals_in(path, text)
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text) if literals else []
    starts = [*accumulate(map(len, lines), initial=0)]
    changeable = changeable_lines(file.data) if blocks and literals else None
    for line, group in groupby(literals, lambda each: bisect_right(starts, each.start)):
        if changeable is None or line in changeable:
            numbers = [n for each in group if (n := _number(path, text, line, each))]
            try:
                yield from (n for n in _as_told(numbers, _comment_on(lines, line)) if n.promise)
            except ValueError as fault:
                faults.append(f"{path}, line {line}: {fault}")


def _number(path: str, text: str, line: int, literal: Literal) -> Number | None:
    """Return None for what only looks like a quantity: `007`, or more digits than a float holds."""
    start, end, name, promise, may_flip = literal
    value, is_whole = float(text[start:end]), not re.search("[.eE]", text[start:end])
    if re.match(r"[-+]?0\d", text[start:end]) or abs(value) > (2**53 if is_whole else 1e100):
        return None
    low = -math.inf if may_flip else 0.0
    return Number(path, start, end, line, name, value, is_whole, promise, low)


def _comment_on(lines: list[str], line: int) -> re.Match[str] | None:
    """Return a comment about tuning from the end of this line, or from a line of its own above."""
    own, above = lines[line - 1][-1000:], lines[line - 2].lstrip()[:1000] if line > 1 else ""
    return _COMMENT.search(own) or _COMMENT.match(above)


def _as_told(numbers: list[Number], comment: re.Match[str] | None) -> list[Number]:
    """Apply a line's comment. A range is for the numbers within it, or else for the likeliest."""
    if not (comment and numbers):
        return numbers
    if comment["pin"] or _PINS.match(comment["said"]):
        return []
    if not (ends := _RANGE.match(comment["said"])):
        if comment["loose"]:
            return numbers
        said = comment["said"].strip()[:40]
        raise ValueError(f"write `tune: LOW..HIGH` or `tune: no`, and not `tune: {said}`")
    low, high = sorted(max(-1e100, min(1e100, float(end))) for end in ends.groups())
    top = max(number.promise for number in numbers)
    likeliest = [number for number in numbers if number.promise == top]
    meant = [n for n in likeliest if low <= n.value <= high] or likeliest[-1:]
    is_whole = not re.search("[.]", "".join(ends.groups())) and low.is_integer()

    def ranged(number: Number) -> Number:
        promise, whole = RANGED * (low < high), number.is_whole and is_whole
        return number._replace(low=max(low, number.low), high=high, promise=promise, is_whole=whole)

    return [ranged(number) if number in meant else number for number in numbers]
