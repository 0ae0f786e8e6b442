"""Puts a run's status into words. The terminal, a notebook and the report all use this wording.

A `status` here is the dict that `status_of` returns.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from archive.records import Move
from dgm.results import verdicts
from dgm.results.history import History
from dgm.results.numbers import readable, rounded, score_text, span
from dgm.results.stepping_stones import ancestors, stepping_stones
from dgm.results.steps import difference
from dgm.results.tables import front_rows, transfers
from dgm.text import by_stage, counted, digits_for, format_duration, one_line

Listing = list[list[str]]
"""A listing is a header, and rows that each begin with an attempt's id."""


def state(status: Mapping[str, Any]) -> str:
    """Say how far a run has come, as in `finished (stop.target), 276 attempts`."""
    why = f" (stop.{status['stopped_by']})" if status["stopped_by"] else ""
    return f"{status['state']}{why}, {counted(status['attempts'], 'attempt')}"


def headline(status: Mapping[str, Any]) -> str:
    """Return the line that follows a run's name."""
    strategy = status["strategy"].removeprefix("<object>:")
    took = format_duration(status["seconds"])
    return f"{state(status)} in {took}, strategy {strategy}, sandbox {status['sandbox'] or 'none'}"


def facts(history: History, status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each thing that there is to say of the run."""
    if status["error"]:
        yield "error", status["error"]
    if not status["confined"]:
        yield "agent", "not confined, so nothing kept it from the scorer or from held-out data"
    for change in status["accepted_changes"]:
        yield "changed", f"after attempt {change['after_attempt']}: {change['change']}"
    for source in status["started_from"]:
        yield "began", f"also from {source}"
    for entry in status["steering"]:
        after = entry["after_attempt"]
        when = "waiting" if after is None else f"after attempt {after}"
        yield "steered", f"{when}, {entry['summary']}"
    if status["best"]:
        yield from _score_facts(history, status)
        yield from _work_facts(history, status)


def _score_facts(history: History, status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    best = status["best"]
    yield "seed", _standing(status, "seed")
    found = f"attempt {best['id']}, generation {history.lineage.generation[best['id']]}"
    yield "best", f"{_standing(status, 'best')} ({found})"
    yield from verdicts.facts(status)


def _work_facts(history: History, status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if history.scores_are_means:
        final = f" and {status['gain']['trials']} in final tests" * bool(status["gain"]["trials"])
        failed = by_stage(Counter(status["failed_trials"]))
        yield "trials", f"{status['trials']} in the search{final}, failed {failed}"
    if status["given"] or status["unscored"]:
        yield "yours", _given_variants(status)
    failed = by_stage(Counter(status["failures"]))
    yield "attempts", f"failed {failed}, duplicates {status['duplicates']}"
    if status["tuned"]:
        yield "tuning", _tuning(history, status)
    if kept := history.kept(status["best"]["id"]):
        files, size = history.ledger.content.kept(kept.folder).extent
        began = ", and started from its parent's" * history.inherits(kept.variant)
        yield "kept", f"the winner left {counted(files, 'file')} of {size:,} bytes{began}"
    stones = sum(1 for _ in stepping_stones(history.lineage))
    yield "archive", f"members {status['archive']}, stepping stones on the winner's path {stones}"
    if status["front"]:
        yield "front", counted(len(status["front"]), "variant")
    tokens, cost = status["tokens"], status["cost"]
    if tokens:
        priced = "no price is set" if cost is None else f"cost {readable(cost, 4)}"
        yield "models", f"{tokens:,} tokens, {priced}"
    elif cost:
        yield "cost", f"{readable(cost, 4)}, as the trials reported it"


def _tuning(history: History, status: Mapping[str, Any]) -> str:
    lineage = history.lineage
    continued = sum(attempt.move is Move.CONTINUE for attempt in lineage.attempts.values())
    bests = sum(lineage.attempts[member.id].is_tuned for _, member in lineage.records)
    kinds = {"changed numbers": status["tuned"] - continued, "went on from kept files": continued}
    made = ", ".join(f"{counted(n, 'attempt')} {what}" for what, n in kinds.items() if n)
    return f"{made}; {bests} set a new best"


def _standing(status: Mapping[str, Any], whose: str) -> str:
    """Give the score of the `seed` or the `best`, with the evidence that it rests on."""
    standing, stages = status[whose], len(status["settings"]["score"]["stages"]) + 1
    parts = [score_of(status, whose)]
    if 0 < standing["score_stage"] < stages:
        parts[0] += f" at stage {standing['score_stage']} of {stages}"
    bounds = span(*standing["interval"] or (None, None))
    if bounds or standing["trials"] > 1:
        parts.append(counted(standing["trials"], "trial"))
    if bounds:
        parts.append(f"95% interval {bounds}")
    if standing["holdout"] is not None and status["gain"]["mean"] is None:
        parts.append(f"held out {holdout_of(status, whose)}")
    return ", ".join(parts)


def _given_variants(status: Mapping[str, Any]) -> str:
    """Count the variants that were added, given as seeds or carried over."""
    parts = {
        "given": counted(status["given"], "variant"),
        "unscored": f"{counted(status['unscored'], 'variant')} yet to be scored",
        "reused_trials": f"{counted(status['reused_trials'], 'trial')} reused",
    }
    return ", ".join(text for name, text in parts.items() if status[name])


def score_of(status: Mapping[str, Any], whose: str) -> str:
    """Format the score of the `seed` or the `best`.

    Exact scores get the digits that tell them apart.
    """
    standing = status[whose]
    low, high = standing["interval"] or (None, None)
    if low is None or low != high:
        return rounded(standing["score"], low, high)
    digits = digits_for([status["seed"]["score"], status["best"]["score"]])
    return readable(standing["score"], digits)


def holdout_of(status: Mapping[str, Any], whose: str) -> str:
    standing = status[whose]
    if held_out := standing["holdout_summary"]:
        return rounded(standing["holdout"], *held_out["interval"])
    return readable(standing["holdout"], 3 if status["settings"]["score"]["noisy"] else 6)


def story(history: History, status: Mapping[str, Any]) -> str:
    """Tell how the winner came about, and no more than the ledger shows."""
    lineage = history.lineage
    if not lineage.records:
        return "The seed has not been scored yet."
    winner = lineage.best.id
    is_steered = any(entry["after_attempt"] is not None for entry in status["steering"])
    steered = ["The run was steered while it went on."] if is_steered else []
    if winner == 0:
        return " ".join(steered)
    depth = counted(lineage.generation[winner], "generation")
    sentences = [f"The winner is attempt {winner}, {depth} from the seed."]
    if given := [id_ for id_ in ancestors(lineage, winner) if lineage.attempts[id_].origin]:
        how = "It is" if given[-1] == winner else f"It descends from attempt {given[-1]},"
        sentences.append(f"{how} a variant that the user gave.")
    return " ".join([*sentences, *about_stones(history), *steered])


def about_stones(history: History) -> Iterator[str]:
    lineage = history.lineage
    stones = list(stepping_stones(lineage))
    if not stones:
        each = "By these noisy scores, each" if history.settings.score.noisy else "Each"
        yield f"{each} of its ancestors was the best of its time, so it needed no stepping stone."
        return
    total = len(ancestors(lineage, lineage.best.id)) - 1
    were = "was a stepping stone" if len(stones) == 1 else "were stepping stones"
    them = "it" if len(stones) == 1 else "them"
    yield (
        f"Of its {total:,} ancestors, {len(stones):,} {were}: no better than the best at the time, "
        f"so a greedy ratchet would have discarded {them}."
    )
    if ties := sum(stone.below_best == 0 for stone in stones):
        which = "It" if len(stones) == 1 else "All" if ties == len(stones) else f"{ties:,} of them"
        yield f"{which} tied with the best."
    below = [stone for stone in stones if stone.below_best]
    sure = [s for s in below if difference(history, s.best_id, s.id).is_beyond_noise]
    if len(sure) < len(below):
        which = f"Only {len(sure):,}" if sure else "None"
        yield f"{which} fell short of the best by more than the noise."
    if sure:
        deepest = max(sure, key=lambda stone: stone.below_best or 0)
        own, best, later = (
            score_text(history.estimate(id_))
            for id_ in (deepest.id, deepest.best_id, deepest.led_to)
        )
        yield (
            f"Attempt {deepest.id} scored {own} when the best was {best}, and led to a new best "
            f"of {later} in attempt {deepest.led_to}."
        )


def listings(history: History) -> dict[str, Listing]:
    """Return the tables that follow a run's summary, by heading."""
    found = {"The front": _front(history), "Before and after": _transfer(history)}
    return {heading: rows for heading, rows in found.items() if rows[1:]}


def _front(history: History) -> Listing:
    """List the front. Of several attempts with the same values, the first stands for all."""
    firsts = {row[1:]: row[0] for row in reversed(list(front_rows(history)))}
    names, lineage = list(history.settings.score.objectives), history.lineage
    has_trials = history.scores_are_means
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
