"""The data that a saved page holds and a served one fetches, each part under a path."""

from __future__ import annotations

import base64
import gzip
import json
import math
import re
from collections.abc import Iterator
from functools import cached_property

from dgm.results.report import details, trials
from dgm.results.scene import Scene

_NUMBER = re.compile(r"\d{1,9}")
_MOST_WITH_DIFFS = 200
"""A saved page of more attempts has diffs from the seed and the winner only for the best."""


class Parts:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._history = scene, scene.history

    def get(self, path: str) -> str | None:
        """Packed, or None if the path is that of no part."""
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
        """The paths of those that a saved page holds."""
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
    """Compressed JSON in base 64, in which nothing can look like markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
