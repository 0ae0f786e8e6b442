"""Shows how a run is going: a live panel on a terminal or in a notebook, plain lines elsewhere."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from archive.search import Search
from dgm.engine.loop import Watcher
from dgm.settings import Settings
from dgm.units import format_duration


@contextmanager
def watching(settings: Settings, show: bool | None) -> Iterator[Watcher]:
    """With None for `show`, progress is shown in a notebook alone."""
    if not (Console().is_jupyter if show is None else show):
        yield lambda search, elapsed: None
        return
    console = Console(stderr=True)
    if console.is_interactive or console.is_jupyter:
        with Live(console=console, auto_refresh=False) as live:
            display = _Display(settings, console, live)
            yield display.update
    else:
        display = _Display(settings, console, None)
        yield display.update
    display.finish()


class _Display:
    def __init__(self, settings: Settings, console: Console, live: Live | None) -> None:
        self._settings, self._console, self._live = settings, console, live
        self._failures: Counter[str] = Counter()
        self._counted = 0
        self._first: tuple[int, float] | None = None
        self._shown = (-math.inf, 0, 0)
        self._latest: tuple[Search, float] | None = None

    def update(self, search: Search, elapsed: float) -> None:
        lineage = search.lineage
        if not lineage.records:
            return
        self._latest = search, elapsed
        self._first = self._first or (len(lineage.attempts), elapsed)
        when, attempts, records = self._shown
        pause = 0.2 if self._live else 1.0 if len(lineage.records) > records else 10.0
        finished = len(lineage.attempts) - 1 == self._settings.stop.attempts
        news = len(lineage.attempts) > attempts
        if (elapsed - when >= pause and (self._live or news)) or (finished and news):
            self._show(search, elapsed)

    def finish(self) -> None:
        if (
            not self._live
            and self._latest
            and len(self._latest[0].lineage.attempts) > self._counted
        ):
            self._show(*self._latest)

    def _show(self, search: Search, elapsed: float) -> None:
        lineage, budget = search.lineage, self._settings.stop.attempts
        total = len(lineage.attempts)
        self._shown = elapsed, total, len(lineage.records)
        fresh = islice(reversed(lineage.attempts.values()), total - self._counted)
        self._failures.update(attempt.failure.stage for attempt in fresh if attempt.failure)
        self._counted = total
        left = self._time_left(total, elapsed)
        facts = [
            f"attempt {total - 1}" + ("" if budget is None else f"/{budget}"),
            f"best {lineage.best.score.value:.6g} (id {lineage.best.id})",
            f"archive {len(search.archive)}",
            f"failed {by_stage(self._failures)}",
            f"{format_duration(elapsed)} in" if left is None else f"{format_duration(left)} left",
        ]
        line = Text(" | ".join(facts))
        if self._live:
            bar = ProgressBar(None if left is None else elapsed + left, elapsed, width=60)
            self._live.update(Group(line, bar), refresh=True)
        else:
            self._console.print(line, soft_wrap=True)

    def _time_left(self, total: int, elapsed: float) -> float | None:
        stop = self._settings.stop
        bounds = [] if stop.time is None else [stop.time - elapsed]
        if stop.attempts is not None and self._first and total > self._first[0]:
            pace = (elapsed - self._first[1]) / (total - self._first[0])
            bounds.append(pace * (stop.attempts + 1 - total))
        return max(0.0, min(bounds)) if bounds else None


def by_stage(failures: Counter[str]) -> str:
    """Such as `5 (compile 3, smoke 2)`."""
    stages = ", ".join(f"{stage} {count}" for stage, count in failures.most_common())
    return f"{failures.total()} ({stages})" if stages else "0"
