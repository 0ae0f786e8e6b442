"""Records as the columns of the ledger's tables, and back."""

from __future__ import annotations

import json
from typing import Any

from archive.records import (
    Attempt,
    BudgetLeft,
    Decision,
    Estimate,
    Failure,
    Move,
    Mutation,
    Observation,
    Origin,
    Purpose,
    Result,
    Score,
    Status,
    Trial,
    Update,
)

_compact = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
_STORED_AS = {"steps_before": "saw", "left": "room"}
_DECISION_KEYS = [_STORED_AS.get(name, name) for name in Decision._fields]
"""The names under which the fields of a Decision are stored, in their order."""


def storable(text: str) -> str:
    """SQLite refuses lone surrogates, which a variant's file names and messages may hold."""
    return text.encode(errors="backslashreplace").decode()


def failure_columns(outcome: object) -> tuple[str | None, str | None]:
    if isinstance(outcome, Failure):
        return outcome.stage, storable(outcome.reason)
    return None, None


def _result_columns(trial: Trial) -> tuple[float | None, int | None, str | None]:
    if isinstance(outcome := trial.outcome, Failure):
        return None, None, None
    names = ("metrics", "behavior", "cases", "feedback", "behavior_names")
    details = {name: value for name in names if (value := getattr(outcome, name))}
    return *outcome.score, _compact(details | ({"kept": trial.kept} if trial.kept else {}))


def trial_columns(t: Trial) -> tuple[object, ...]:
    outcome = (*_result_columns(t), *failure_columns(t.outcome))
    drawn = (t.tree, t.purpose.value, t.repeat, t.seed, t.scorer)
    since_format_2 = t.task, t.rival, t.cost, storable(t.trace), t.embedding
    return *drawn, *outcome, t.seconds, storable(t.log), *since_format_2


def trial_from(row: Any) -> Trial:
    _, tree, purpose, repeat, seed, scorer = row[:6]
    value, level, details, stage, reason, took, log = row[6:13]
    outcome: Result | Failure = Failure(stage, reason)
    kept = ""
    if value is not None:
        said: Any = {n: tuple(v) if type(v) is list else v for n, v in json.loads(details).items()}
        kept = said.pop("kept", "")
        outcome = Result(Score(value, level), **said)
    drawn = tree, Purpose(purpose), repeat, seed, scorer
    task, rival, cost, trace, embedding = row[13:]
    return Trial(*drawn, outcome, log, took, task, rival, cost, trace, embedding, kept)


def mutation_from(row: Any) -> Mutation:
    id_, parents, saw, tree, stage, why, title, by, took, log, progress = row[:11]
    made = id_, tuple(json.loads(parents)), saw, tree or Failure(stage, why)
    return Mutation(*made, title, log, took, by, progress or 0.0, *_details(*row[11:]))


def attempt_from(row: Any) -> Attempt:
    id_, parents, status, tree, value, level, stage, why, original, title, by = row[:11]
    score = None if value is None else Score(value, level)
    failure = None if stage is None else Failure(stage, why)
    made = id_, tuple(json.loads(parents)), Status(status), tree, score, failure, original
    return Attempt(*made, title, by, *_details(*row[11:]))


def _details(move: Any, lesson: Any, origin: Any) -> tuple[Move | None, str, Origin | None]:
    return move and Move(move), lesson or "", origin and Origin(origin)


def update_json(update: Update) -> str:
    fields = {name: getattr(update, name) for name in Update.__slots__}
    return _compact(fields)


def update_from(text: str) -> Update:
    said = json.loads(text)
    for name in ("observations", "probes"):
        said[name] = tuple(Observation._make((*seen, tuple(p))) for *seen, p in said.get(name, ()))
    said["points"] = {int(id_): tuple(point) for id_, point in said["points"].items()}
    said["estimates"] = {
        int(id_): Estimate(Score(*score), *rest)
        for id_, (score, *rest) in said["estimates"].items()
    }
    said["checked"] = tuple(said.get("checked", ()))
    said["kept"] = {int(id_): key for id_, key in said.get("kept", {}).items()}
    return Update(**said)


def decision_json(decision: Decision) -> str:
    return _compact(dict(zip(_DECISION_KEYS, decision, strict=True)))


def decision_from(text: str) -> Decision:
    stored = json.loads(text)
    stored |= {"tasks": tuple(stored["tasks"]), "room": BudgetLeft(*stored["room"])}
    decision = Decision(*(stored[key] for key in _DECISION_KEYS if key in stored))
    tuning = decision.tuning and Move(decision.tuning)
    return decision._replace(probes=tuple(decision.probes), tuning=tuning)
