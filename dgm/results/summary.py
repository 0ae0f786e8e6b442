"""A run in a few facts and sentences, for `dgm status`, a notebook's cell and the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from dgm.results.history import History
from dgm.results.numbers import readable, rounded, score_text, span
from dgm.results.stepping_stones import ancestors, stepping_stones
from dgm.results.steps import difference
from dgm.text import by_stage, counted, digits_for, format_duration, one_line

WHERE = {"holdout": "on held-out tasks", "confirm": "in fresh trials"}
"""By the purpose of the trials that a gain rests on."""


def facts(status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Labelled values from `Run.status()`. Those that a run lacks are left out."""
    stopped = f" (stop: {status['stopped_by']})" if status["stopped_by"] else ""
    yield "State", status["state"] + stopped
    if status["error"]:
        yield "Error", one_line(status["error"], 300)
    if best := status["best"]:
        seed = status["seed"]
        yield "Seed → best", f"{score_of(status, 'seed')} → {score_of(status, 'best')}"
        if behind := basis(best):
            yield "Evidence for the best", behind
        if best["holdout"] is not None and seed["holdout"] is not None:
            yield "On the holdout", f"{holdout_of(status, 'seed')} → {holdout_of(status, 'best')}"
        if confirmed := best.get("confirmed"):
            yield "Best, scored again", with_interval(confirmed)
        if (gain := status["gain"]) and gain["basis"] != "exact":
            yield "Gain over the seed", with_interval(gain)
    yield "Attempts", f"{status['attempts']:,} in {format_duration(status['seconds'])}"
    if has_many_trials(status):
        yield "Trials", f"{status['trials']:,}"
    if status["given"] or status["unscored"]:
        yield "Given by you", given_variants(status)
    if status["front"]:
        yield "On the front", f"{len(status['front']):,}"
    yield "Failed", by_stage(Counter(status["failures"]))
    yield "Duplicates", f"{status['duplicates']:,}"
    yield "In the archive", f"{status['archive']:,}"
    yield "Strategy", status["settings"]["search"]["strategy"].removeprefix("<object>:")
    if status["tokens"]:
        yield "Tokens", f"{status['tokens']:,}"
    if status["tokens"] or status["cost"]:
        yield "Cost", "unknown" if status["cost"] is None else readable(status["cost"], 4)


def has_many_trials(status: Mapping[str, Any]) -> bool:
    """Whether there are more trials than one for each variant, and so worth a mention."""
    return bool(status["trials"] > status["attempts"] + status["given"] + 1)


def given_variants(status: Mapping[str, Any]) -> str:
    """Of the variants that were added, given as seeds or carried over."""
    parts = {
        "given": counted(status["given"], "variant"),
        "unscored": f"{counted(status['unscored'], 'variant')} yet to be scored",
        "reused_trials": f"{counted(status['reused_trials'], 'trial')} reused",
    }
    return ", ".join(text for name, text in parts.items() if status[name])


def steering_lines(status: Mapping[str, Any]) -> Iterator[str]:
    for entry in status["steering"]:
        after = entry["after_attempt"]
        yield f"{'waiting' if after is None else f'after attempt {after}'}, {entry['summary']}"


def score_of(status: Mapping[str, Any], whose: str) -> str:
    """That of the `seed` or the `best`. Exact ones get the digits that tell them apart."""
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


def basis(standing: Mapping[str, Any]) -> str:
    """What a score rests on, or nothing if it is one exact measurement."""
    trials, (low, high) = counted(standing["trials"], "trial"), standing["interval"] or (None, None)
    if not span(low, high):
        return "" if standing["trials"] <= 1 else trials
    return f"{trials}, 95% interval {span(low, high)}"


def with_interval(estimate: Mapping[str, Any]) -> str:
    low, high = estimate["interval"] or (None, None)
    bounds = span(low, high) and f", 95% interval {span(low, high)}"
    noun = {None: "trial", "holdout": "task"}.get(estimate.get("basis"), "pair")
    count = counted(estimate["count"], noun)
    return f"{rounded(estimate['mean'], low, high)} ({count}{bounds})"


def no_gain(status: Mapping[str, Any]) -> str | None:
    """Why no gain over the seed is claimed, unless one is."""
    gain, least = status["gain"], status["settings"]["score"]["min_gain"]
    if status["improved"] or not status["best"]:
        return None
    if status["best"]["id"] == 0:
        return "No child gained over the seed."
    if status["improved"] is None:
        return "No gain is shown yet: the winner meets fresh trials when the run finishes."
    if least and gain and gain["interval"] and gain["interval"][0] > 0:
        return f"No gain of at least {readable(least)} (score.min_gain) over the seed is shown."
    if not (gain and gain["interval"]):
        few = "held-out tasks" if gain and gain["basis"] == "holdout" else "fresh trials"
        return f"There are too few {few} to show a gain over the seed."
    return "Fresh scores show no gain over the seed."


def story(history: History, status: Mapping[str, Any]) -> str:
    """How the winner came about, and no more than the ledger shows."""
    lineage = history.lineage
    if not lineage.records:
        return "The seed has not been scored yet."
    winner = lineage.best.id
    is_steered = any(entry["after_attempt"] is not None for entry in status["steering"])
    steered = ["The run was steered while it went on."] if is_steered else []
    if winner == 0:
        return " ".join(["No attempt has beaten the seed.", *steered])
    depth = counted(lineage.generation[winner], "generation")
    sentences = [f"The winner is attempt {winner}, {depth} from the seed."]
    if given := [id_ for id_ in ancestors(lineage, winner) if lineage.attempts[id_].origin]:
        how = "It is" if given[-1] == winner else f"It descends from attempt {given[-1]},"
        sentences.append(f"{how} a variant that the user gave.")
    sentences += filter(None, [no_gain(status)])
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
