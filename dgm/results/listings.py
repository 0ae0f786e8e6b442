"""The front and the transfer from an earlier run, as cells for people to read."""

from __future__ import annotations

from pathlib import Path

from dgm.results.history import History
from dgm.results.numbers import readable, rounded, span
from dgm.results.tables import front_rows
from dgm.results.transfer import transfers
from dgm.text import counted, digits_for, one_line

Listing = list[list[str]]
"""A header, and rows that each begin with an attempt's id."""


def listings(history: History) -> dict[str, Listing]:
    """By heading, those that this run has."""
    found = {"The front": _front(history), "Before and after": _transfer(history)}
    return {heading: rows for heading, rows in found.items() if rows[1:]}


def _front(history: History) -> Listing:
    """Of several attempts with the same values, the first stands for all."""
    firsts = {row[1:]: row[0] for row in reversed(list(front_rows(history)))}
    names, lineage = list(history.settings.score.objectives), history.lineage
    has_trials = bool(history.ledger.note("tasks")) or history.settings.score.noisy
    digits = [3 if has_trials else digits_for(column, 4) for column in zip(*firsts, strict=True)]
    rows = [["id", *(one_line(name, 40) for name in names), *["trials"] * has_trials, "change"]]
    for values, id_ in reversed(firsts.items()):
        cells = list(map(readable, values, digits))
        if has_trials and (estimate := history.estimate(id_)):
            cells.append(str(estimate.trials))
        rows.append([str(id_), *cells, one_line(lineage.attempts[id_].title, 60)])
    return rows


def _transfer(history: History) -> Listing:
    moved = list(transfers(history))
    several = len({each.run for each in moved}) > 1
    rows = [["id", "was", "old score", "new score"]]
    for t in moved:
        role = " (winner)" if t.was_best else " (seed)" * (t.old_id == 0)
        was = f"{t.old_id}{f' of {Path(t.run).name}' * several}{role}"
        old = _score(t.old_score, t.old_score_low, t.old_score_high, t.old_trials)
        new = _score(t.score, t.score_low, t.score_high, t.trials)
        why = f"failed at {one_line(t.reason, 80)}" if t.reason else "not scored yet"
        rows.append(["" if t.id is None else str(t.id), was, old or "outdated", new or why])
    return rows


def _score(value: float | None, low: float | None, high: float | None, trials: int) -> str:
    if value is None:
        return ""
    behind = ", ".join(filter(None, [span(low, high), counted(trials, "trial")]))
    is_exact = low is not None and low == high
    return rounded(value, low, high) + f" ({behind})" * (not is_exact)
