"""The layout is only read, and is in whole numbers, so no tolerance is needed."""

import json
from itertools import combinations
from pathlib import Path
from typing import Any


def score(variant: Any) -> dict[str, object]:
    sizes = json.loads(Path("context/sizes.json").read_text())
    layout = json.loads(variant.read("layout.json"))
    if not isinstance(layout, list) or len(layout) != len(sizes):
        raise ValueError(f"layout.json must hold {len(sizes)} places")
    for number, (place, size) in enumerate(zip(layout, sizes, strict=True)):
        if [type(value) for value in place] != [int] * 4 or sorted(place[2:]) != sorted(size):
            raise ValueError(f"place {number} must be whole numbers x, y and the sides {size}")
    for (i, (x, y, w, h)), (j, (a, b, c, d)) in combinations(enumerate(layout), 2):
        if x < a + c and a < x + w and y < b + d and b < y + h:
            raise ValueError(f"rectangles {i} and {j} overlap")
    width = max(x + w for x, _, w, _ in layout) - min(place[0] for place in layout)
    height = max(y + h for _, y, _, h in layout) - min(place[1] for place in layout)
    return {"area": width * height, "behavior": [width, height]}
