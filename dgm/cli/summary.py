"""How a run stands, in words and a chart."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archive.records import Direction
from dgm.cli.options import to_type
from dgm.cli.terminal import say, say_table
from dgm.results import summary
from dgm.results.numbers import readable, which_is_better
from dgm.results.overview import Overview, overview_of
from dgm.results.run import Run, unread_history
from dgm.text import by_stage, counted, digits_for, format_duration

WIDTH, HEIGHT = 60, 8
MOST_ROWS = 24
_BLOCKS = " ▁▂▃▄▅▆▇█"


def say_summary(run: Run) -> None:
    status = (overview := overview_of(unread_history(run)))["status"]
    say("\n".join(_facts(status, overview)))
    where = to_type(run.path or Path())
    if overview["has_improved"]:
        say("\n" + "\n".join(_chart(overview, **status["settings"]["score"])))
    for heading, table in overview["listings"].items():
        say(f"\n{heading}")
        say_table(table[: 1 + MOST_ROWS])
        if len(table) > 1 + MOST_ROWS:
            say(f"and {len(table) - 1 - MOST_ROWS} more, which `dgm report` and `dgm export` have")
    if status["state"] in ("interrupted", "failed") or status["unscored"]:
        verb = "evaluate --out" if overview["is_swarm"] else "resume"
        say(f"\nCarry on:        dgm {verb} {where}")
    if status["best"]:
        say(f"\nGet the winner:  dgm export {where} --to winner")
        say(f"See its story:   dgm report {where} -o report.html")


def _facts(status: dict[str, Any], overview: Overview) -> Iterator[str]:
    why = f" (stop.{status['stopped_by']})" if status["stopped_by"] else ""
    took = f"{counted(status['attempts'], 'attempt')} in {format_duration(status['seconds'])}"
    yield f"{status['name']}: {status['state']}{why}, {took}, sandbox {status['sandbox']}"
    if status["error"]:
        yield f"  error     {status['error']}"
    for change in status["accepted_changes"]:
        yield f"  changed   after attempt {change['after_attempt']}: {change['change']}"
    for source in status["started_from"]:
        yield f"  began     also from {source}"
    for line in summary.steering_lines(status):
        yield f"  steered   {line}"
    if not status["best"]:
        return
    yield f"  seed      {_standing(status, 'seed')}"
    found = f"attempt {status['best']['id']}, generation {overview['generation']}"
    yield f"  best      {_standing(status, 'best')} ({found})"
    held_out = status["best"]["holdout_summary"]
    if confirmed := status["best"].get("confirmed") or held_out:
        where = summary.WHERE["holdout" if confirmed == held_out else "confirm"]
        yield f"  afresh    {summary.with_interval(confirmed)} for the best, {where}"
    if (gain := status["gain"]) and gain["basis"] != "exact":
        where = summary.WHERE[gain["basis"]]
        yield f"  gain      {summary.with_interval(gain)} over the seed, {where}"
    if doubt := summary.no_gain(status):
        yield f"            {doubt}"
    if summary.has_many_trials(status):
        yield f"  trials    {status['trials']}, failed {by_stage(Counter(status['failed_trials']))}"
    if status["given"] or status["unscored"]:
        yield f"  yours     {summary.given_variants(status)}"
    failed = by_stage(Counter(status["failures"]))
    yield f"  attempts  failed {failed}, duplicates {status['duplicates']}"
    stones = overview["stones"]
    yield f"  archive   members {status['archive']}, stepping stones on the winner's path {stones}"
    tokens, cost = status["tokens"], status["cost"]
    if tokens:
        priced = "no price is set" if cost is None else f"cost {readable(cost, 4)}"
        yield f"  models    {tokens:,} tokens, {priced}"
    elif cost:
        yield f"  cost      {readable(cost, 4)}, as the trials reported it"


def _standing(status: dict[str, Any], whose: str) -> str:
    standing, stages = status[whose], len(status["settings"]["score"]["stages"]) + 1
    parts = [summary.score_of(status, whose)]
    if 0 < standing["score_stage"] < stages:
        parts[0] += f" at stage {standing['score_stage']} of {stages}"
    parts += filter(None, [summary.basis(standing)])
    if standing["holdout"] is not None:
        parts.append(f"held out {summary.holdout_of(status, whose)}")
    return ", ".join(parts)


def _chart(overview: Overview, name: str, direction: str, **_: object) -> Iterator[str]:
    """The best so far. Records from earlier stages are left blank, being on another scale."""
    last, (times, values) = overview["last"], zip(*overview["records"], strict=True)
    low, high = min(values), max(values)
    places = [bisect_right(times, last * column / (WIDTH - 1)) - 1 for column in range(WIDTH)]
    span = (high / 2 - low / 2) or 1.0  # Halved, since the difference may not fit a float.
    steps = HEIGHT * 8 - 1
    bars = [0 if at < 0 else 1 + round((values[at] / 2 - low / 2) / span * steps) for at in places]
    yield f"{'':>12}  best {name} so far ({which_is_better(Direction(direction))})"
    digits = digits_for([low, high], 3) if overview["is_estimated"] else 6
    for row in reversed(range(HEIGHT)):
        label = {HEIGHT - 1: readable(high, digits), 0: readable(low, digits)}.get(row, "")
        line = "".join(_BLOCKS[min(8, max(0, bar - 8 * row))] for bar in bars)
        yield f"{label:>12} │{line.rstrip()}"
    yield f"{'':>12}  0{f'attempt {last}':>{WIDTH - 1}}"
