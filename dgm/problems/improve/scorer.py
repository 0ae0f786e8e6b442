"""A scorer that is a shell command, whose output holds the score and the guarded numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from archive.records import Failure, Result, Score
from dgm.problems.improve.readings import Reading, number
from dgm.scoring.referee import MAX_OUTPUT
from viability.running import Outcome

if TYPE_CHECKING:
    from dgm.scoring.trial import Trial

_LAST_COUNTS = "times, and the last counts."


@dataclass(frozen=True)
class CommandScorer:
    """`readings` are by metric, the score first. Of several matches, the last counts."""

    command: str
    readings: Mapping[str, Reading]
    sources: Mapping[str, Path]
    terms: Mapping[str, str]
    mounts: Mapping[str, Path] = field(default_factory=dict)
    refereed: bool = False
    has_holdout: bool = False

    def score(self, trial: Trial) -> Result | Failure:
        settings, bench = trial.problem.settings.score, trial.bench
        argv = [trial.problem.shell, "-c", self.command]
        with bench.start(argv, trial.env, settings.timeout, MAX_OUTPUT) as running:
            outcome = bench.finish(running)
        trial.record("run", outcome)
        if not outcome.ok:
            return Failure("score", trial.explain("the run command", outcome))
        metrics: dict[str, float] = {}
        remarks = []
        for name, reading in self.readings.items():
            matches = reading.matches(outcome.stdout)
            value = number(matches[-1]) if matches else None
            if value is None:
                return Failure("guard" if metrics else "score", _unread(reading, matches, outcome))
            metrics[name] = value
            if len(matches) > 1:
                remarks += [f"`{reading.text}` matched {len(matches)} {_LAST_COUNTS}"]
        feedback = "\n".join([*remarks, outcome.tail])
        return Result(Score(next(iter(metrics.values()))), metrics, feedback=feedback)


def remarks_in(result: Result) -> list[str]:
    """The lines of its feedback which say that a pattern matched several times."""
    return [line for line in result.feedback.splitlines() if line.endswith(_LAST_COUNTS)]


def _unread(reading: Reading, matches: list[object], outcome: Outcome) -> str:
    fault = "matches nothing in the run command's output"
    if matches:
        fault = f"gives {str(matches[-1])[:60]!r}, which is not one plain, finite number"
    elif reading.matches(outcome.stderr):
        fault = "matches only on standard error; end the run command with 2>&1"
    shown = f"The output ends:\n{outcome.tail}" if outcome.tail else "It printed nothing."
    return f"`{reading.text}` {fault}. {shown}"
