"""Shows how many runs are done."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dgm.comparison.summary import RunSummary
from dgm.runs.progress import status_line
from dgm.text import format_duration


@contextmanager
def counting(done: int, total: int, show: bool | None) -> Iterator[Callable[[RunSummary], None]]:
    """Gives a function to call as each run ends."""
    began, ended, failed = time.monotonic(), 0, 0

    def count(summary: RunSummary | None) -> None:
        nonlocal ended, failed
        if summary:
            ended, failed = ended + 1, failed + (summary.error is not None)
        now, left = time.monotonic(), total - done - ended
        if not line or (left and not line.is_due()):
            return
        facts = [f"runs {done + ended}/{total}", f"failed {failed}"]
        if ended and left:
            facts.append(f"{format_duration((now - began) / ended * left)} left")
        line.show(facts, done + ended, total)

    with status_line(done < total and show, redirect=False) as line:
        count(None)
        yield count
