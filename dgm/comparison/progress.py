"""Shows how many runs are done: a bar on a terminal or in a notebook, plain lines elsewhere."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from dgm.comparison.outcome import Outcome
from dgm.units import format_duration


@contextmanager
def counting(done: int, total: int, show: bool | None) -> Iterator[Callable[[Outcome], None]]:
    """Gives a function to call as each run ends. No thread draws, since runs are forked."""
    console = Console(stderr=True)
    if done == total or not (console.is_jupyter if show is None else show):
        yield lambda outcome: None
        return
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    drawn = console.is_interactive or console.is_jupyter
    began, shown, ended, failed = time.monotonic(), -math.inf, 0, 0

    def count(outcome: Outcome | None) -> None:
        nonlocal shown, ended, failed
        if outcome:
            ended, failed = ended + 1, failed + (outcome.error is not None)
        now, left = time.monotonic(), total - done - ended
        if left and now - shown < (0.1 if drawn else 10):
            return
        shown = now
        facts = [f"runs {done + ended}/{total}", f"failed {failed}"]
        if ended and left:
            facts.append(f"{format_duration((now - began) / ended * left)} left")
        line = Text(" | ".join(facts))
        if drawn:
            live.update(Group(line, ProgressBar(total, done + ended, width=60)), refresh=True)
        else:
            console.print(line)

    if drawn:
        live.start()
    try:
        count(None)
        yield count
    finally:
        live.stop()
