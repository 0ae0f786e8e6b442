"""`dgm status`, `dgm history`, `dgm leaderboard` and `dgm show`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dgm.cli.options import Dir, Json, RunArgument
from dgm.cli.terminal import say, say_json, say_table
from dgm.results.numbers import readable, rounded, span, with_sign
from dgm.text import counted, digits_for

if TYPE_CHECKING:
    from dgm.results.run import Run


def status(run: RunArgument = None, as_json: Json = False) -> None:
    """Say how a run stands, also while it is running."""
    from dgm.cli.summary import say_summary
    from dgm.results.overview import overview_of
    from dgm.results.run import open_run, unread_history

    opened = open_run(run)
    say_json(overview_of(unread_history(opened))["status"]) if as_json else say_summary(opened)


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
    digits = digits_for(scores) if is_exact else 4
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
    table = [heading, *(_cells(row, by_id.get(row["parent"]), digits) for row in listed)]
    say_table(row[:4] + row[6:] if is_exact else row for row in table)


def _change(row: dict[str, Any], parent: dict[str, Any] | None) -> str:
    """From the parent's score, in percent."""
    if not (parent and parent["score"] and row["score_stage"] == parent["score_stage"]):
        return ""
    return (
        with_sign(readable(100 * (row["score"] - parent["score"]) / abs(parent["score"]), 3)) + "%"
    )


def _cells(row: dict[str, Any], parent: dict[str, Any] | None, digits: int) -> tuple[object, ...]:
    note = row["title"]
    if row["stage"]:
        note = f"{row['stage']}: {row['reason']}"
    elif row["duplicate_of"] is not None:
        note = f"the same as {row['duplicate_of']}"
    if row["origin"] and not note.startswith(row["origin"]):
        note = f"{row['origin']}: {note}"
    parents = ",".join(map(str, row["parents"]))
    low, high, score = row["score_low"], row["score_high"], ""
    if row["score"] is not None:
        score = readable(row["score"], digits) if low == high else rounded(row["score"], low, high)
    if row["status"] == "scored" and not score:
        score = "outdated"
    left = "" if row["evicted_at"] is None else f"until {row['evicted_at']}"
    return (
        row["id"],
        parents,
        row["status"],
        score,
        row["trials"] or "",
        span(low, high),
        _change(row, parent),
        "yes" if row["in_archive"] else left,
        note[:100],
    )


def _sections(run: "Run", id: int) -> Iterator[tuple[str, str]]:
    from archive.records import Purpose, Result
    from dgm.results.exchanges import Totals, turns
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
    totals = Totals()
    for call, messages, repeated in turns(ledger.calls(id)):
        totals.add(call)
        spent = f"{call.input_tokens} tokens in, {call.output_tokens} out"
        lines = [f"({counted(repeated, 'message')} as above)"] * bool(repeated)
        lines += [f"[{'assistant' if r == 'reply' else r}]\n{text}" for r, text in messages]
        yield f"{call.model} for {call.purpose}: {spent}", "\n".join(lines)
    yield "model calls", "\n".join(f"{name}: {total}" for name, total in totals.lines().items())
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
