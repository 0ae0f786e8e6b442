"""Prints a run's summary, with a chart of its best score and the commands to try next."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from archive.notes import ProblemSource
from dgm.cli.options import to_type
from dgm.cli.terminal import say, say_table
from dgm.results import summary
from dgm.results.history import History
from dgm.results.numbers import readable, which_is_better
from dgm.results.run import Run, history_of
from dgm.results.status import status_of
from dgm.text import digits_for

WIDTH, HEIGHT = 60, 8
MOST_ROWS = 24
_BLOCKS = " ▁▂▃▄▅▆▇█"


def say_summary(run: Run) -> None:
    status = status_of(history := history_of(run))
    say(f"{status['name']}: {summary.headline(status)}")
    for label, text in summary.facts(history, status):
        say(f"  {label:<10}{text}")
    where = to_type(run.path or Path())
    if len(history.lineage.records) > 1:
        say("\n" + "\n".join(_chart(history)))
    for heading, table in summary.listings(history).items():
        say(f"\n{heading}")
        say_table(table[: 1 + MOST_ROWS])
        if len(table) > 1 + MOST_ROWS:
            say(f"and {len(table) - 1 - MOST_ROWS} more, which `dgm report` and `dgm export` have")
    if history.settings.mutator.outside and status["state"] in ("waiting", "interrupted", "failed"):
        problem = to_type(Path(history.ledger.read(ProblemSource).problem or "."))
        say(f"\nCarry on:        dgm ask {problem} --out {where}")
    elif status["state"] in ("interrupted", "failed") or status["unscored"]:
        verb = "evaluate --out" if history.ledger.read(ProblemSource).swarm else "resume"
        say(f"\nCarry on:        dgm {verb} {where}")
    if status["best"] and status["improved"] is None and status["state"] != "running":
        say(f"Get the verdict: dgm confirm {where}")
    if status["best"]:
        say(f"\nGet the winner:  dgm export {where} --to winner")
        if history.kept(status["best"]["id"]):
            say(f"What it kept:    dgm export {where} --format kept --to kept")
        say(f"See its story:   dgm report {where} -o report.html")


def _chart(history: History) -> Iterator[str]:
    """Draw the best score so far. An earlier stage has another scale, so it is left blank."""
    lineage, score = history.lineage, history.settings.score
    last, stage = len(lineage.attempts) - 1, lineage.best.score.stage
    records = [(at, m.score.value) for at, m in lineage.records if m.score.stage == stage]
    times, values = zip(*records, strict=True)
    low, high = min(values), max(values)
    places = [bisect_right(times, last * column / (WIDTH - 1)) - 1 for column in range(WIDTH)]
    span = (high / 2 - low / 2) or 1.0  # Halved, since the difference may not fit a float.
    steps = HEIGHT * 8 - 1
    bars = [0 if at < 0 else 1 + round((values[at] / 2 - low / 2) / span * steps) for at in places]
    yield f"{'':>12}  best {score.name} so far ({which_is_better(score.direction)})"
    digits = digits_for([low, high], 3) if lineage.estimates else 6
    for row in reversed(range(HEIGHT)):
        label = {HEIGHT - 1: readable(high, digits), 0: readable(low, digits)}.get(row, "")
        line = "".join(_BLOCKS[min(8, max(0, bar - 8 * row))] for bar in bars)
        yield f"{label:>12} │{line.rstrip()}"
    yield f"{'':>12}  0{f'attempt {last}':>{WIDTH - 1}}"
