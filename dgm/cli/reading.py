"""Defines `dgm status`, `history`, `leaderboard`, `show` and `export`, which read a run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dgm.cli.options import Dir, Json, RunArgument
from dgm.cli.terminal import say, say_json, say_table
from dgm.results.numbers import readable, rounded, span, with_sign
from dgm.text import counted, digits_for

if TYPE_CHECKING:
    from dgm.results.history import AttemptRow, History
    from dgm.results.run import Run

_HEADER = "id,parent,status,score,trials,95% interval,change,archive,note"


def status(run: RunArgument = None, as_json: Json = False) -> None:
    """Say how a run stands, also while it is running."""
    from dgm.cli.summary import say_summary
    from dgm.results.run import open_run

    opened = open_run(run)
    if as_json:
        say_json(opened.status())
    else:
        say_summary(opened)


def history(run: RunArgument = None, as_json: Json = False, _: Dir = None) -> None:
    """List every attempt."""
    from dgm.results.run import history_of, open_run

    history = history_of(open_run(run))
    say_attempts(history, sorted(history.lineage.attempts), as_json)


def leaderboard(run: RunArgument = None, as_json: Json = False, _: Dir = None) -> None:
    """List the scored attempts, best first."""
    from dgm.results.run import history_of, open_run

    history = history_of(open_run(run))
    say_attempts(history, history.ranked(), as_json)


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


def say_attempts(history: "History", ids: list[int], as_json: bool) -> None:
    rows: dict[int | None, AttemptRow] = {row.id: row for row in history.attempt_rows()}
    if as_json:
        for id_ in ids:
            say_json(rows[id_]._asdict())
        return
    scores = [row.score for row in rows.values() if row.score is not None]
    is_exact = all(row.trials <= 1 and row.score_low == row.score_high for row in rows.values())
    digits = digits_for(scores) if is_exact else 4
    table = [
        _HEADER.split(","),
        *(_cells(rows[id_], rows.get(rows[id_].parent), digits) for id_ in ids),
    ]
    say_table(row[:4] + row[6:] if is_exact else row for row in table)


def _cells(row: "AttemptRow", parent: "AttemptRow | None", digits: int) -> list[Any]:
    low, high = row.score_low, row.score_high
    if row.score is None:
        score = "outdated" if row.status == "scored" else ""
    else:
        score = readable(row.score, digits) if low == high else rounded(row.score, low, high)
    left = "" if row.evicted_at is None else f"until {row.evicted_at}"
    return [
        row.id,
        ",".join(map(str, row.parents)),
        row.status,
        score,
        row.trials or "",
        span(low, high),
        _change(row, parent) if parent else "",
        "yes" if row.in_archive else left,
        _note(row)[:100],
    ]


def _change(row: "AttemptRow", parent: "AttemptRow") -> str:
    """Return the change from the parent's score, in percent."""
    if row.score is None or not parent.score or row.score_stage != parent.score_stage:
        return ""
    return with_sign(readable(100 * (row.score - parent.score) / abs(parent.score), 3)) + "%"


def _note(row: "AttemptRow") -> str:
    note = row.title
    if row.stage:
        note = f"{row.stage}: {row.reason}"
    elif row.duplicate_of is not None:
        note = f"the same as {row.duplicate_of}"
    return f"{row.origin}: {note}" if row.origin and not note.startswith(row.origin) else note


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
    if kept := history.kept(id):
        files = ledger.content.kept(kept.folder).files()
        yield "kept files", "\n".join(f"{path} ({len(file.data):,} bytes)" for path, file in files)
    yield "mutator log", ledger.mutation(id).log
    totals = Totals()
    for call, messages, repeated in turns(ledger.calls(id)):
        totals.add(call)
        spent = f"{call.input_tokens} tokens in, {call.output_tokens} out"
        lines = [f"({counted(repeated, 'message')} as above)"] if repeated else []
        lines += [f"[{'assistant' if r == 'reply' else r}]\n{text}" for r, text in messages]
        yield f"{call.model} for {call.purpose}: {spent}", "\n".join(lines)
    yield "model calls", "\n".join(f"{name}: {total}" for name, total in totals.lines().items())
    for trial in history.own_trials(id):
        outcome = trial.outcome
        said = f"score {outcome.score.value}" if isinstance(outcome, Result) else outcome.reason
        what = f"trial on {trial.task}" if trial.task else "evaluation"
        if not (trial.purpose is Purpose.GATE and isinstance(outcome, Result)):
            yield f"{what} for {trial.purpose}, seed {trial.seed}", f"{said}\n{trial.log}"
    if attempt.tree and attempt.parent is not None:
        yield f"changes from {attempt.parent}", run.diff(attempt.parent, id) or "none"
    elif attempt.tree:
        yield "files", "\n".join(run.variant(id).files)


def export(
    run: RunArgument = None,
    *,
    to: Annotated[str, typer.Option(metavar="PLACE", help="The folder, file or branch to make.")],
    id: Annotated[
        int | None, typer.Option(metavar="ID", help="The attempt; by default the winner.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="One variant as files, patch or branch, or what it left in $DGM_KEEP as kept; "
            "the run as git, csv, jsonl or graphml. "
            "By default the ending of PLACE decides, and otherwise it is files.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace or delete files that are in the way.")
    ] = False,
) -> None:
    """Write out a variant, the lineage or the tables."""
    from dgm.results.export import formats
    from dgm.results.run import history_of, open_run

    say(formats.export(history_of(open_run(run)), to, format, id, force))
