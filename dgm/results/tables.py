"""A run as tidy tables. In each, `id` is the attempt that a row is about, so they join on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from archive.records import Failure, Result
from dgm.results.history import COLUMNS, History
from dgm.results.stepping_stones import SteppingStone, stepping_stones

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[Any, ...]

_TYPES = {
    "int64": "id generation repeat seed trials waited led_to input_tokens output_tokens",
    "Int64": "parent score_stage evicted_at duplicate_of rival",
    "float64": "score score_low score_high best_then below_best led_to_score value cost seconds",
    "bool": "in_archive",
}
_TYPE_OF = {column: type_ for type_, columns in _TYPES.items() for column in columns.split()}


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: Callable[[History], Iterable[Row]]

    def frame(self, rows: Iterable[Row]) -> pd.DataFrame:
        """Columns of numbers keep their types, also when they are empty or have gaps."""
        import pandas as pd

        frame = pd.DataFrame(list(rows), columns=list(self.columns))
        return frame.astype({name: _TYPE_OF[name] for name in self.columns if name in _TYPE_OF})


def attempt_rows(history: History, ids: Iterable[int] | None = None) -> Iterator[Row]:
    return (tuple(row.values()) for row in history.rows(ids))


def _evaluations(history: History) -> Iterator[Row]:
    for id_, evaluation in history.all_trials():
        match evaluation.outcome:
            case Result(score, metrics, behavior, _, feedback):
                outcome: Row = (*score, None, None, metrics, list(behavior), feedback)
            case Failure(stage, reason):
                outcome = (None, None, stage, reason, {}, [], "")
        draw = (evaluation.purpose.value, evaluation.repeat, evaluation.seed)
        yield id_, *draw, *outcome, evaluation.seconds


def _trials(history: History) -> Iterator[Row]:
    for id_, t in history.all_trials(in_flight=True):
        if isinstance(outcome := t.outcome, Result):
            said: Row = (None, None, outcome.feedback)
            score = outcome.score.value
        else:
            score, said = None, (outcome.stage, outcome.reason, "")
        drawn = id_, t.task, t.repeat, t.purpose.value
        yield *drawn, score, t.seconds, t.cost, *said, t.log, t.rival or None


def _cases(history: History) -> Iterator[Row]:
    for id_, evaluation in history.all_trials():
        if isinstance(evaluation.outcome, Result):
            for case, value in evaluation.outcome.cases.items():
                yield id_, evaluation.purpose.value, evaluation.repeat, case, value


def _evictions(history: History) -> Iterator[Row]:
    for attempt, change in history.changes.items():
        for eviction in change.evictions:
            score = history.lineage.scored[eviction.member].score
            yield eviction.member, score.value, attempt, eviction.reason


def _costs(history: History) -> Iterator[Row]:
    for call in history.ledger.calls():
        spent = (call.input_tokens, call.output_tokens, call.cost, call.seconds)
        yield call.attempt, call.purpose, call.model, *spent, call.error


def _names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


TABLES = {
    "attempts": Table(COLUMNS, attempt_rows),
    "evaluations": Table(
        _names(
            "id purpose repeat seed score score_stage stage reason "
            "metrics behavior feedback seconds"
        ),
        _evaluations,
    ),
    "trials": Table(
        _names("id task repeat purpose score seconds cost stage reason feedback trace rival"),
        _trials,
    ),
    "cases": Table(_names("id purpose repeat case value"), _cases),
    "evictions": Table(_names("id score evicted_at reason"), _evictions),
    "costs": Table(
        _names("id purpose model input_tokens output_tokens cost seconds error"), _costs
    ),
    "stepping_stones": Table(
        SteppingStone._fields, lambda history: stepping_stones(history.lineage)
    ),
}
