"""Takes out a few rectangles, lets the rest settle, and puts each back where it fits well."""

import json
import os
import random
from collections.abc import Iterable
from pathlib import Path

Place = tuple[int, int, int, int]


def is_free(place: Place, others: Iterable[Place]) -> bool:
    x, y, w, h = place
    clear = (x + w <= a or a + c <= x or y + h <= b or b + d <= y for a, b, c, d in others)
    return x >= 0 and y >= 0 and all(clear)


def settled(place: Place, others: list[Place]) -> Place:
    """As far left and down as it slides."""
    x, y, w, h = place
    for step in ((x - 1, y, w, h), (x, y - 1, w, h)):
        if is_free(step, others):
            return settled(step, others)
    return place


def area(places: list[Place]) -> int:
    return max(x + w for x, _, w, _ in places) * max(y + h for _, y, _, h in places)


def put_back(place: Place, others: list[Place], rng: random.Random) -> Place:
    """At the corner that keeps the box smallest, by a measure that is blurred a little."""
    xs, ys = {0, *(x + w for x, _, w, _ in others)}, {0, *(y + h for _, y, _, h in others)}
    _, _, w, h = place
    corners = [(x, y, *sides) for x in sorted(xs) for y in sorted(ys) for sides in ((w, h), (h, w))]
    free = [corner for corner in corners if is_free(corner, others)]
    return settled(min(free, key=lambda c: area([c, *others]) * rng.uniform(1, 1.03)), others)


rng = random.Random(int(os.environ["DGM_SEED"]))
file = Path("state/layout.json")
layout: dict[int, Place] = {n: tuple(place) for n, place in enumerate(json.loads(file.read_text()))}
taken = {n: layout.pop(n) for n in rng.sample(sorted(layout), rng.randint(1, len(layout) * 2 // 3))}
for number in sorted(layout, key=layout.__getitem__):
    layout[number] = settled(layout.pop(number), list(layout.values()))
for number, place in taken.items():
    layout[number] = put_back(place, list(layout.values()), rng)
file.write_text(json.dumps([layout[number] for number in sorted(layout)]) + "\n")
print("Move", ", ".join(map(str, taken)))
