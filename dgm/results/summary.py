"""A run in a few facts and sentences, for a notebook's cell and the top of the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from archive.lineage import Lineage
from dgm.results.stepping_stones import ancestors, stepping_stones
from dgm.text import by_stage, counted, format_duration, one_line


def facts(status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Labelled values from `Run.status()`. Those that a run lacks are left out."""
    stopped = f" (stop: {status['stopped_by']})" if status["stopped_by"] else ""
    yield "State", status["state"] + stopped
    if status["error"]:
        yield "Error", one_line(status["error"], 300)
    if best := status["best"]:
        seed = status["seed"]
        yield "Seed → best", f"{seed['score']:.6g} → {best['score']:.6g}"
        if best["holdout"] is not None and seed["holdout"] is not None:
            yield "On the holdout", f"{seed['holdout']:.6g} → {best['holdout']:.6g}"
        if confirmed := best.get("confirmed"):
            low, high = confirmed["interval"]
            yield "Best, scored again", f"{confirmed['mean']:.6g} (95%: {low:.6g} to {high:.6g})"
    yield "Attempts", f"{status['attempts']:,} in {format_duration(status['seconds'])}"
    yield "Failed", by_stage(Counter(status["failures"]))
    yield "Duplicates", f"{status['duplicates']:,}"
    yield "In the archive", f"{status['archive']:,}"
    yield "Strategy", status["settings"]["search"]["strategy"].removeprefix("<object>:")
    if status["tokens"]:
        yield "Tokens", f"{status['tokens']:,}"
        yield "Cost", "unknown" if status["cost"] is None else f"{status['cost']:.4g}"


def story(lineage: Lineage, improved: bool | None) -> str:
    """How the winner came about, and no more than the ledger shows."""
    if not lineage.records:
        return "The seed has not been scored yet."
    winner = lineage.best.id
    if winner == 0:
        return "No attempt has beaten the seed."
    depth = counted(lineage.generation[winner], "generation")
    sentences = [f"The winner is attempt {winner}, {depth} from the seed."]
    if improved is False:
        sentences.append("Scored again on fresh seeds, it was not shown to beat the seed.")
    return " ".join([*sentences, *_about_stones(lineage)])


def _about_stones(lineage: Lineage) -> Iterator[str]:
    stones = list(stepping_stones(lineage))
    if not stones:
        yield "Each of its ancestors was the best of its time, so it needed no stepping stone."
        return
    total = len(ancestors(lineage, lineage.best.id)) - 1
    were, them = (
        ("was a stepping stone", "it") if len(stones) == 1 else ("were stepping stones", "them")
    )
    yield (
        f"Of its {total:,} ancestors, {len(stones):,} {were}: no better than the best at the time, "
        f"so a greedy ratchet would have discarded {them}."
    )
    if ties := sum(stone.below_best == 0 for stone in stones):
        which = "It" if len(stones) == 1 else "All" if ties == len(stones) else f"{ties:,} of them"
        yield f"{which} tied with the best."
    deepest = max(stones, key=lambda stone: stone.below_best or 0)
    if deepest.below_best:
        yield (
            f"Attempt {deepest.id} scored {deepest.score:.6g} when the best was "
            f"{deepest.best_then:.6g}, and led to a new best of {deepest.led_to_score:.6g} "
            f"in attempt {deepest.led_to}."
        )
