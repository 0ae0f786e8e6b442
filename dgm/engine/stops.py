"""When a run is over."""

from __future__ import annotations

from enum import StrEnum
from itertools import islice

from archive.records import Score
from dgm.engine.trials import TrialRunner
from dgm.errors import RunError

IDLE_PER_CRASH = 4
"""Unchanged children that count as one crash, for an agent that has yet to change a file."""


class Stop(StrEnum):
    """The setting under `stop` that ended a run."""

    ATTEMPTS = "attempts"
    TUNE = "tune"
    TRIALS = "trials"
    TIME = "time"
    TARGET = "target"
    STALE = "stale"
    COST = "cost"
    TOKENS = "tokens"


class Stops:
    """The stop conditions, for a lineage that holds the attempts from before this start."""

    def __init__(self, runner: TrialRunner, only_tunes: bool = False) -> None:
        self._only_tunes = only_tunes
        self._runner, self._lineage = runner, runner.state.lineage
        self._earlier_attempts = len(self._lineage.attempts)

    def reached(self) -> Stop | None:
        """Return a condition that the committed attempts meet."""
        stop, lineage = self._runner.settings.stop, self._lineage
        if not lineage.records:
            return None
        if stop.target is not None:
            target = Score(stop.target, self._runner.settings.score.last_stage)
            if not lineage.direction.better(target, than=self._assured()):
                return Stop.TARGET
        stall = lineage.tuning_stall if self._only_tunes else lineage.stall
        if stop.stale is not None and stall >= stop.stale:
            return Stop.STALE
        if lineage.is_chosen or lineage.tunings_made < stop.tune:
            return None
        if self._only_tunes:
            return Stop.TUNE
        is_spent = stop.attempts is not None and lineage.children_made >= stop.attempts
        return Stop.ATTEMPTS if is_spent else None

    def _assured(self) -> Score:
        """Return the best's score, or the worse end of its interval while scores still change."""
        lineage = self._lineage
        if not lineage.is_chosen:
            return lineage.best.score
        _, low, high, _ = lineage.estimates[lineage.best.id]
        return min(Score(low or 0.0), Score(high or 0.0), key=lineage.direction.key)

    def check_crashes(self) -> None:
        """Give up on a mutator that keeps failing. A resumed run counts afresh."""
        settings, attempts = self._runner.settings, self._lineage.attempts
        limit = settings.stop.crashes
        if settings.mutator.self_ or len(attempts) - self._earlier_attempts < limit:
            return
        if self._lineage.latest.is_tuned:
            return
        own = (attempt for attempt in reversed(attempts.values()) if not attempt.is_tuned)
        failures = [attempt.failure for attempt in islice(own, limit)]
        if failures[0] and all(failure and failure.stage == "mutate" for failure in failures):
            raise RunError(f"the mutator failed {limit} times in a row: {failures[0].reason}")
        idle = len(attempts) - max(1, self._earlier_attempts)
        is_long = settings.mutator.command and idle >= IDLE_PER_CRASH * limit
        if is_long and all(attempt.tree == attempts[0].tree for attempt in attempts.values()):
            raise RunError(
                f"the agent has changed no file in {idle} attempts; see what it said with "
                "`dgm show --id 1`, or raise stop.crashes"
            )
