"""A scorer that is a shell command, whose output holds the score and the guarded numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from archive.records import Failure, Result, Score
from dgm.problems.improve.readings import Reading, number
from dgm.problems.scorer import Scorer, Scoring
from viability.running import Outcome


@dataclass(frozen=True)
class CommandScorer(Scorer):
    """`readings` are by metric, the score first. Of several matches, the last counts."""

    command: str
    readings: Mapping[str, Reading]

    def score(self, scoring: Scoring) -> Result | Failure:
        if isinstance(outcome := scoring.run(self.command), Failure):
            return outcome
        metrics: dict[str, float] = {}
        remarks = []
        for name, reading in self.readings.items():
            matches = reading.matches(outcome.stdout)
            value = number(matches[-1]) if matches else None
            if value is None:
                return Failure("guard" if metrics else "score", _unread(reading, matches, outcome))
            metrics[name] = value
            if len(matches) > 1:
                remarks += [f"`{reading.text}` matched {len(matches)} times, and the last counts."]
                scoring.warn(remarks[-1])
        feedback = "\n".join([*remarks, outcome.tail])
        return Result(Score(next(iter(metrics.values()))), metrics, feedback=feedback)


def _unread(reading: Reading, matches: list[object], outcome: Outcome) -> str:
    fault = "matches nothing in the run command's output"
    if matches:
        fault = f"gives {str(matches[-1])[:60]!r}, which is not one plain, finite number"
    elif reading.matches(outcome.stderr):
        fault = "matches only on standard error; end the run command with 2>&1"
    shown = f"The output ends:\n{outcome.tail}" if outcome.tail else "It printed nothing."
    return f"`{reading.text}` {fault}. {shown}"
