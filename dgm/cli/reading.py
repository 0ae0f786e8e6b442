"""`dgm status`, `dgm history`, `dgm leaderboard` and `dgm show`."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dgm.cli.options import Dir, Json, RunArgument
from dgm.cli.terminal import say, say_json, say_table
from dgm.text import digits_for

if TYPE_CHECKING:
    from dgm.results.run import Run


def status(run: RunArgument = None, as_json: Json = False) -> None:
    """Say how a run stands, also while it is running."""
    from dgm.cli.summary import say_summary
    from dgm.results.run import open_run

    opened = open_run(run)
    say_json(opened.status()) if as_json else say_summary(opened)


def history(run: RunArgument = None, as_json: Json = False, _: Dir = None) -> None:
    """List every attempt."""
    from dgm.results.run import history_of, open_run

    rows = list(history_of(open_run(run)).rows())
    _say_attempts(rows, rows, as_json)


def leaderboard(run: RunArgument = None, as_json: Json = False, _: Dir = None) -> None:
    """List the scored attempts, best first."""
    from dgm.results.run import history_of, open_run

    history = history_of(open_run(run))
    rows, lineage = {row["id"]: row for row in history.rows()}, history.lineage
    ranked = sorted(
        lineage.scored.values(), key=lambda m: lineage.direction.key(m.score), reverse=True
    )
    ids = dict.fromkeys([history.best(), *(member.id for member in ranked)] if ranked else ())
    _say_attempts([rows[id_] for id_ in ids], rows.values(), as_json)


def show(
    run: RunArgument = None,
    id: Annotated[int | None, typer.Option(help="An attempt; by default the winner.")] = None,
) -> None:
    """Show one attempt: its result, its logs, and how it differs from its parent."""
    from dgm.results.run import open_run

    opened = open_run(run)
    for heading, text in _sections(opened, opened.best.id if id is None else id):
        if text.strip():
            say(f"== {heading}\n{text.rstrip()}\n")


def _say_attempts(
    listed: Iterable[dict[str, Any]], every: Iterable[dict[str, Any]], as_json: bool
) -> None:
    if as_json:
        for row in listed:
            say_json(row)
        return
    by_id = {row["id"]: row for row in every}
    scores = [row["score"] for row in by_id.values() if row["score"] is not None]
    is_exact = all(
        row["trials"] <= 1 and row["score_low"] == row["score_high"] for row in by_id.values()
    )
    style = f".{digits_for(scores) if is_exact else 4}g"
    heading = (
        "id",
        "parent",
        "status",
        "score",
        "trials",
        "95% interval",
        "change",
        "archive",
        "note",
    )
    table = [heading, *(_cells(row, by_id.get(row["parent"]), style) for row in listed)]
    say_table(row[:4] + row[6:] if is_exact else row for row in table)


def _change(row: dict[str, Any], parent: dict[str, Any] | None) -> str:
    """From the parent's score, in percent."""
    if not (parent and parent["score"] and row["score_stage"] == parent["score_stage"]):
        return ""
    return f"{100 * (row['score'] - parent['score']) / abs(parent['score']):+.3g}%"


def _cells(row: dict[str, Any], parent: dict[str, Any] | None, style: str) -> tuple[object, ...]:
    note = row["title"]
    if row["stage"]:
        note = f"{row['stage']}: {row['reason']}"
    elif row["duplicate_of"] is not None:
        note = f"the same as {row['duplicate_of']}"
    if row["origin"] and not note.startswith(row["origin"]):
        note = f"{row['origin']}: {note}"
    parents = ",".join(map(str, row["parents"]))
    score = "" if row["score"] is None else f"{row['score']:{style}}"
    if row["status"] == "scored" and not score:
        score = "outdated"
    low, high = row["score_low"], row["score_high"]
    left = "" if row["evicted_at"] is None else f"until {row['evicted_at']}"
    return (
        row["id"],
        parents,
        row["status"],
        score,
        row["trials"] or "",
        "" if low is None or low == high else f"{low:{style}} to {high:{style}}",
        _change(row, parent),
        "yes" if row["in_archive"] else left,
        note[:100],
    )


def _sections(run: "Run", id: int) -> Iterator[tuple[str, str]]:
    from archive.records import Purpose, Result
    from dgm.results.run import history_of

    history = history_of(run)
    attempt, ledger = history.attempt(id), history.ledger
    result = history.archive.result(id) if attempt.score else None
    (row,) = history.rows([id])
    facts = {name: value for name, value in row.items() if value not in (None, "", [], {})}
    facts.pop("parent", None)
    yield f"attempt {id}", "\n".join(f"{name:<16} {value}" for name, value in facts.items())
    if result:
        yield "cases", "\n".join(f"{name}: {value}" for name, value in result.cases.items())
        yield "feedback", result.feedback
    yield "mutator log", ledger.mutation(id).log
    for call in ledger.calls(id):
        spent = f"{call.input_tokens} tokens in, {call.output_tokens} out"
        sent = call.request.get("messages") or call.request.get("input") or []
        messages = [*(sent if isinstance(sent, list) else [sent]), *filter(None, [call.reply])]
        failed = [f"[error]\n{call.error}"] * bool(call.error)
        yield (
            f"{call.model} for {call.purpose}: {spent}",
            "\n".join([*map(_message, messages), *failed]),
        )
    for purpose in Purpose if attempt.tree and attempt.original is None else ():
        for evaluation in history.trials(id, purpose):
            outcome = evaluation.outcome
            said = f"score {outcome.score.value}" if isinstance(outcome, Result) else outcome.reason
            what = f"trial on {evaluation.task}" if evaluation.task else "evaluation"
            if not (purpose is Purpose.GATE and isinstance(outcome, Result)):
                yield f"{what} for {purpose}, seed {evaluation.seed}", f"{said}\n{evaluation.log}"
    if attempt.tree and attempt.parent is not None:
        yield f"changes from {attempt.parent}", run.diff(attempt.parent, id) or "none"
    elif attempt.tree:
        yield "files", "\n".join(run.variant(id).files)


def _message(message: Any) -> str:
    if not isinstance(message, dict):
        return json.dumps(message)
    parts = [value for name, value in message.items() if value and name != "role"]
    texts = [part if isinstance(part, str) else json.dumps(part) for part in parts]
    return "\n".join([f"[{message.get('role')}]", *texts])
