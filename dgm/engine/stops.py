"""When a run is over."""

from __future__ import annotations

import time
from itertools import islice

from archive.lineage import Lineage
from archive.records import Score
from dgm.errors import RunError
from dgm.settings import Settings


class Stops:
    """The stop conditions of one sitting, which began after `elapsed` seconds of earlier ones."""

    def __init__(self, settings: Settings, lineage: Lineage, elapsed: float) -> None:
        self._settings = settings
        self._stop = settings.stop
        self._lineage = lineage
        self._began = time.monotonic() - elapsed
        self._earlier_attempts = len(lineage.attempts)

    @property
    def elapsed(self) -> float:
        """Like attempts, time counts from when the seed has been scored."""
        return time.monotonic() - self._began if self._lineage.records else 0.0

    def start_clock(self) -> None:
        self._began = time.monotonic()

    def within_budget(self, attempt: int) -> bool:
        return self._stop.attempts is None or attempt <= self._stop.attempts

    def out_of_time(self) -> bool:
        return self._stop.time is not None and self.elapsed >= self._stop.time

    def reached(self) -> str | None:
        """The name of a condition that the committed attempts meet."""
        stop, lineage = self._stop, self._lineage
        if not lineage.records:
            return None
        if stop.target is not None:
            target = Score(stop.target, self._settings.score.last_stage)
            if not lineage.direction.better(target, than=lineage.best.score):
                return "target"
        if stop.stale is not None and lineage.stall >= stop.stale:
            return "stale"
        return None if self.within_budget(len(lineage.attempts)) else "attempts"

    def check_crashes(self) -> None:
        """Give up on a mutator that keeps failing. A resumed run counts afresh."""
        limit, attempts = self._stop.crashes, self._lineage.attempts
        if self._settings.mutator.self_ or len(attempts) - self._earlier_attempts < limit:
            return
        failures = [attempt.failure for attempt in islice(reversed(attempts.values()), limit)]
        if failures[0] and all(failure and failure.stage == "mutate" for failure in failures):
            raise RunError(f"the mutator failed {limit} times in a row: {failures[0].reason}")
