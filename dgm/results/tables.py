"""A run as tidy tables. In each, `id` is the attempt that a row is about, so they join on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from archive.front import front
from archive.records import Failure, Result
from dgm.errors import InputError
from dgm.results.gain import Fresh, Pair
from dgm.results.grid import Beside, Grid
from dgm.results.history import COLUMNS, History
from dgm.results.spending import Account, Progress, Spent
from dgm.results.stepping_stones import SteppingStone, stepping_stones
from dgm.results.steps import Step, difference, steps
from dgm.results.transfer import Transfer, transfers

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[Any, ...]

_TYPES = {
    "int64": "id generation repeat seed trials waited led_to input_tokens output_tokens "
    "best_id shared calls tokens trials_a trials_b",
    "Int64": "parent score_stage evicted_at duplicate_of rival",
    "float64": "score score_low score_high best_then below_best led_to_score value cost seconds "
    "old_score old_low old_high",
    "bool": "in_archive held_out dip",
    "boolean": "beyond_noise",
}
_LACKING = {
    "front": "score.objectives is not set",
    "transfer": "it was not started from another run",
}
_TYPE_OF = {column: type_ for type_, columns in _TYPES.items() for column in columns.split()}


MOST_METRICS = 200
"""Further metrics get no column of their own."""


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: Callable[[History], Iterable[Row]]
    types: Mapping[str, str] = field(default_factory=dict)

    def frame(self, rows: Iterable[Row]) -> pd.DataFrame:
        """Columns of numbers keep their types, also when they are empty or have gaps."""
        import pandas as pd

        columns, rows = self.widened(rows)
        frame = pd.DataFrame(rows, columns=list(columns))
        types = {**_TYPE_OF, **self.types}
        return frame.astype({name: types[name] for name in self.columns if name in types})

    def widened(self, rows: Iterable[Row]) -> tuple[tuple[str, ...], list[Row]]:
        """With a column for each metric that is a number, a truth value or text.

        One that bears the name of a column gets the prefix `metric_`, unless it says the same.
        """
        rows = list(rows)
        if "metrics" not in self.columns or "metrics" in self.types:
            return self.columns, rows
        at, place = self.columns.index("metrics"), {n: i for i, n in enumerate(self.columns)}
        names = dict.fromkeys(
            name
            for row in rows
            for name, value in row[at].items()
            if isinstance(value, int | float | str) and name != "score"
            if name not in place or value != row[place[name]]
        )
        headed = {f"metric_{n}" if n in place else n: n for n in islice(names, MOST_METRICS)}
        wide = [(*row, *map(row[at].get, headed.values())) for row in rows]
        return (*self.columns, *headed), wide


def tables_of(history: History) -> dict[str, Table]:
    """Those that apply to this run."""
    tables, objectives = dict(TABLES), history.settings.score.objectives
    if objectives:
        tables["front"] = Table(
            ("id", *objectives), front_rows, dict.fromkeys(objectives, "float64")
        )
    if history.ledger.note("carried"):
        tables["transfer"] = Table(Transfer._fields, transfers, {"id": "Int64"})
    return tables


def table_of(history: History, name: str) -> Table:
    if name not in (tables := tables_of(history)):
        raise InputError(f"this run has no {name}, since {_LACKING[name]}")
    return tables[name]


def front_rows(history: History) -> Iterator[Row]:
    """From the best in the first objective to the worst."""
    lineage = history.lineage
    for id_ in sorted(front(lineage), key=lineage.points.__getitem__, reverse=True):
        yield id_, *history.objectives(id_).values()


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
            score, metrics = outcome.score.value, outcome.metrics
        else:
            score, metrics, said = None, {}, (outcome.stage, outcome.reason, "")
        drawn = id_, t.task, t.repeat, t.purpose.value
        yield *drawn, score, t.seconds, t.cost, *said, t.log, t.rival or None, metrics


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


def _stones(history: History) -> Iterator[Row]:
    for stone in stepping_stones(history.lineage):
        yield *stone, difference(history, stone.best_id, stone.id).is_beyond_noise


def _pairs(history: History) -> list[Pair]:
    return Fresh(history).pairs() if history.lineage.records else []


def grid_frame(history: History, ids: Iterable[int] | None) -> pd.DataFrame:
    import pandas as pd

    grid = Grid(history)
    chosen = [history.attempt(id_).id for id_ in (history.lineage.scored if ids is None else ids)]
    index, columns = pd.Index(chosen, name="id"), pd.Index(grid.tasks(chosen), name="task")
    return pd.DataFrame(list(map(grid.means, chosen)), index, columns, dtype="float64")


def beside_frame(history: History, a: int, b: int) -> pd.DataFrame:
    rows = list(Grid(history).beside(a, b))
    return Table(Beside._fields, lambda _: rows, _floats("score_a score_b gain")).frame(rows)


def _floats(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "float64")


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
        _names(
            "id task repeat purpose score seconds cost stage reason feedback trace rival metrics"
        ),
        _trials,
    ),
    "cases": Table(_names("id purpose repeat case value"), _cases),
    "evictions": Table(_names("id score evicted_at reason"), _evictions),
    "costs": Table(
        _names("id purpose model input_tokens output_tokens cost seconds error"), _costs
    ),
    "stepping_stones": Table((*SteppingStone._fields, "beyond_noise"), _stones),
    "steps": Table(
        Step._fields,
        steps,
        {"parent": "int64", **_floats("gain gain_low gain_high")},
    ),
    "gain": Table(Pair._fields, _pairs, _floats("seed_score gain")),
    "progress": Table(
        Progress._fields, lambda history: Account(history).progress(), _floats("best")
    ),
    "spending": Table(Spent._fields, lambda history: Account(history).spending),
}
