"""Tells the user how a run is going, and runs their `stop.notify` command when it ends.

Progress is a live panel on a terminal or in a notebook, and plain lines elsewhere.
"""

from __future__ import annotations

import json
import logging
import math
import os
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from dgm.engine.engine import Engine
from dgm.engine.jobs import TrialJob
from dgm.execution.driver import Watcher
from dgm.settings.schema import StopSettings
from dgm.text import by_stage, format_duration, printable

NOTIFY_TIMEOUT = 60
"""The command `stop.notify` is ended after this many seconds."""

log = logging.getLogger("dgm")


class StatusLine:
    """Shows progress, as a live line and bar where those can be drawn.

    No thread draws, since runs may be forked.
    """

    def __init__(self, console: Console, live: Live | None) -> None:
        self._console, self.live = console, live
        self._shown_at = -math.inf

    def is_due(self, pause: float = 10.0) -> bool:
        """Say whether it is time to show the line again.

        A live line is drawn five times a second. Plain lines come `pause` seconds apart.
        """
        return time.monotonic() - self._shown_at >= (0.2 if self.live else pause)

    def show(self, facts: list[str], done: float, total: float | None) -> None:
        self._shown_at, line = time.monotonic(), Text(" | ".join(facts))
        if self.live:
            self.live.update(Group(line, ProgressBar(total, done, width=60)), refresh=True)
        else:
            self._console.print(line, soft_wrap=True)


@contextmanager
def status_line(show: bool | None, redirect: bool = True) -> Iterator[StatusLine | None]:
    """Give a status line if `show` is true. If `show` is None, only a notebook gets one.

    `redirect` keeps what else is printed above the line, which works within one process only.
    """
    console = Console(stderr=True)
    if not (console.is_jupyter if show is None else show):
        yield None
    elif console.is_interactive or console.is_jupyter:
        with Live(
            console=console, auto_refresh=False, redirect_stdout=redirect, redirect_stderr=redirect
        ) as live:
            yield StatusLine(console, live)
    else:
        yield StatusLine(console, None)


@contextmanager
def watching(show: bool | None) -> Iterator[Watcher]:
    with status_line(show) as line:
        display = line and _Display(line)
        yield display.update if display else lambda engine: None
        if display:
            display.finish()


class _Display:
    def __init__(self, line: StatusLine) -> None:
        self._line = line
        self._failures: Counter[str] = Counter()
        self._counted = self._records = 0
        self._first: tuple[int, float] | None = None
        self._latest: Engine | None = None
        self._trial: TrialJob | None = None

    def update(self, engine: Engine) -> None:
        lineage, elapsed = engine.state.lineage, engine.budget.elapsed
        if not lineage.records:
            return
        self._latest = engine
        made = lineage.attempts_made
        self._first = self._first or (made, elapsed)
        is_due = self._line.is_due(1.0 if len(lineage.records) > self._records else 10.0)
        has_news = len(lineage.attempts) > self._counted
        is_last = has_news and made == engine.budget.most_attempts
        is_busy = engine.latest_trial is not self._trial
        if is_last or (is_due and (has_news or is_busy or self._line.live)):
            self._show(engine)

    def finish(self) -> None:
        if self._latest and len(self._latest.state.lineage.attempts) > self._counted:
            self._show(self._latest)

    def _show(self, engine: Engine) -> None:
        lineage, elapsed, stop = engine.state.lineage, engine.budget.elapsed, engine.settings.stop
        total, spent, most = len(lineage.attempts), engine.budget.spent, engine.budget.most_attempts
        made = lineage.attempts_made
        fresh = islice(reversed(lineage.attempts.values()), total - self._counted)
        self._failures.update(attempt.failure.stage for attempt in fresh if attempt.failure)
        self._counted, self._records = total, len(lineage.records)
        self._trial, doing = engine.latest_trial, _activity(engine)
        left = None if engine.final else self._time_left(stop, most, made, spent, elapsed)
        facts = [
            f"attempt {made}" + ("" if most is None else f"/{most}"),
            *[f"tuned {lineage.tunings_made}"] * bool(stop.tune and lineage.children_made),
            *[f"yours {total - 1 - made}"] * (total - 1 > made),
            *[f"trial {spent}" + f"/{stop.trials}" * bool(stop.trials)] * (spent > total),
            f"best {lineage.best.score.value:.6g} (id {lineage.best.id})",
            f"archive {len(engine.state.archive)}",
            f"failed {by_stage(self._failures)}",
            *filter(None, [doing]),
            f"{format_duration(left)} left" if left else f"{format_duration(elapsed)} in",
        ]
        if engine.final:
            self._line.show(facts, engine.trials_ended, engine.final.most or None)
        else:
            self._line.show(facts, elapsed, elapsed + left if left else None)

    def _time_left(
        self, stop: StopSettings, most: int | None, made: int, spent: int, elapsed: float
    ) -> float | None:
        bounds = [] if stop.time is None else [stop.time - elapsed]
        if most is not None and self._first and made > self._first[0]:
            pace = (elapsed - self._first[1]) / (made - self._first[0])
            bounds.append(pace * (most - made))
        if stop.trials and spent:
            bounds.append(elapsed / spent * (stop.trials - spent))
        return min(bounds) if min(bounds, default=0.0) >= 1 else None


def _activity(engine: Engine) -> str | None:
    """Describe a race or the final test, during which no attempt ends."""
    if final := engine.final:
        return (
            f"final test, trial {engine.trials_ended} of at most {final.most}"
            if engine.busy
            else None
        )
    job = engine.latest_trial
    if not job or job.task or not job.repeat or not engine.settings.score.noisy:
        return None
    child = job.rival or job.attempt
    is_open = child not in engine.state.lineage.attempts
    return f"racing attempt {child} against the best, pair {job.repeat}" if is_open else None


def notify(command: str, run: Path | None, status: Mapping[str, Any]) -> None:
    """Run the user's command for a run that has finished or failed.

    Facts go in variables and on standard input, so none is ever read as part of the command.
    """
    best = status["best"] or {}
    facts = {
        "DGM_RUN": run.absolute() if run else "",
        "DGM_STATE": status["state"],
        "DGM_REASON": status["error"] or status["stopped_by"] or "",
        "DGM_BEST": best.get("score", ""),
    }
    env = os.environ | {name: printable(str(fact))[:4000] for name, fact in facts.items()}
    with subprocess.Popen(
        command, shell=True, env=env, stdin=subprocess.PIPE, stdout=2, start_new_session=True
    ) as process:
        try:
            process.communicate(json.dumps(status).encode(), NOTIFY_TIMEOUT)
        except subprocess.TimeoutExpired:
            log.warning("stop.notify was ended after %d seconds.", NOTIFY_TIMEOUT)
        else:
            if process.returncode:
                log.warning("stop.notify exited with %d.", process.returncode)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
