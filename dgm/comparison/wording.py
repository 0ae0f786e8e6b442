"""A comparison in words: its heading, its verdict, its table's cells and the notes below them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from archive.records import Direction
from dgm.comparison.statistics import ALPHA, seeds_needed
from dgm.comparison.store import Summaries
from dgm.comparison.study import Study
from dgm.comparison.tables import judged_on
from dgm.text import counted, format_duration, one_line

SHOWN_ERRORS = 5
SEEDS_FOR_AN_INTERVAL = 5


def heading(study: Study) -> str:
    seeds = counted(len(study.seeds), "seed")
    return f"{one_line(study.name, 100)}: {seeds} of {_budget(study)}, {better(study)}"


def better(study: Study) -> str:
    return f"{'higher' if study.direction is Direction.MAXIMIZE else 'lower'} is better"


def averaged(runs: pd.Series[int]) -> str:
    """What curves show, given each arm's number of finished runs."""
    if runs.max() < 2:
        return "one seed" if runs.any() else "no run has finished"
    return f"mean of {' to '.join(map(str, sorted({runs.min(), runs.max()})))} seeds, 95% band"


def verdict(study: Study, runs: pd.DataFrame, table: pd.DataFrame) -> str:
    finding = _finding(study, runs, table)
    failed, unfinished = ((runs.state == state).sum() for state in ("failed", "unfinished"))
    gaps = [f"{failed} failed"] * bool(failed) + [f"{unfinished} unfinished"] * bool(unfinished)
    if gaps:
        return f"Incomplete ({_listed(gaps)} of {len(runs)} runs): {finding}."
    return f"{finding[0].upper()}{finding[1:]}."


def cells(study: Study, table: pd.DataFrame) -> list[list[str]]:
    """The table for people to read, with its header first."""
    titles = {"best": "confirmed best" if study.noisy else "best", "holdout": "held-out"}
    titles["hypervolume"] = "hypervolume"
    scores = [name for name in titles if name in table]
    digits = {name: _digits(table[name]) for name in scores}
    target = [] if study.target is None else [f"attempts to {study.target:g}"]
    lines = [["arm", "runs", *(titles[name] for name in scores), *target, "A12", "p"]]
    for arm, row in table.to_dict("index").items():
        tested = ["-" if math.isnan(row["a12"]) else f"{row['a12']:.2f}", _p(row["p_adjusted"])]
        lines.append(
            [
                str(arm),
                f"{row['runs']}" + (f" ({row['failed']} failed)" if row["failed"] else ""),
                *(_interval(row, name, digits[name]) for name in scores),
                *(_to_target(row) for _ in target),
                *(["baseline", ""] if arm == study.baseline else tested),
            ]
        )
    return lines


def notes(study: Study, runs: pd.DataFrame, summaries: Summaries) -> Iterator[str]:
    caveat = ", too narrow with so few seeds" * (len(study.seeds) < SEEDS_FOR_AN_INTERVAL)
    yield f"Scores are means with 95% bootstrap intervals{caveat}."
    yield f"A12 is the chance that a run beats one of {study.baseline} in {_measure(study, runs)}."
    yield "p is from a Mann-Whitney test, with Holm's correction for the number of arms."
    if "hypervolume" in runs:
        yield "Hypervolume is the share of a box around all fronts that one covers; more is better."
    if study.target is not None:
        yield "Attempts are those by which half of the runs had reached the target, if half did."
    if max((len(summary.records) for summary in summaries.values()), default=0) == 1:
        yield "No run improved on the seed, so check the mutator or raise the budget."
    finished = runs[runs.state == "finished"]
    for name in runs.columns.intersection(["best", "holdout"]):
        for arm, missing in finished[finished[name].isna()].groupby("arm", sort=False):
            yield (
                f"In {counted(len(missing), 'run')} of {arm} the winner has no "
                f"{'held-out' if name == 'holdout' else 'final'} score. "
                "Such runs rank last, and are left out of the mean."
            )
    failures = runs[runs.state == "failed"].groupby(["arm", "error"], sort=False)
    for (name_of_arm, error), failed in list(failures)[:SHOWN_ERRORS]:
        seeds = f"seed{'s' * (len(failed) > 1)} {_listed(map(str, failed.seed))}"
        yield f"{name_of_arm} failed on {seeds}: {error}"
    if failures.ngroups > SHOWN_ERRORS:
        yield f"The list of runs has {counted(failures.ngroups - SHOWN_ERRORS, 'more error')}."


def _finding(study: Study, runs: pd.DataFrame, table: pd.DataFrame) -> str:
    others, baseline = table.drop(index=study.baseline), study.baseline
    if not (table.runs[baseline] and others.runs.any()):
        return "there is nothing to compare yet"
    clear = others[others.p_adjusted <= ALPHA]
    unclear = _listed(others.index.difference(clear.index, sort=False), "or")
    seeds, needed = min(table.runs[baseline], others.runs.max()), seeds_needed(len(others))
    if clear.empty and seeds < needed:
        return (
            f"the data can't tell, since with {counted(seeds, 'seed')} no difference could be "
            f"significant; use at least {needed}"
        )
    scope = f"in {_measure(study, runs)} after {_budget(study)}"
    if clear.empty:
        scores = runs.pivot(index="seed", columns="arm", values=judged_on(runs)).dropna()
        if len(scores) == len(study.seeds) and (scores.nunique(axis=1) == 1).all():
            return f"there is no difference {scope}: the arms scored the same on every seed"
        return (
            f"the data can't tell {unclear} from {baseline} {scope} "
            f"({counted(seeds, 'seed')}{'' if len(others) > 1 else ', ' + _evidence(others)})"
        )
    clauses = [
        f"{_listed(arms.index)} {'is' if len(arms) == 1 else 'are'} {word} than {baseline} "
        f"({_evidence(arms)})"
        for word, arms in (("better", clear[clear.a12 > 0.5]), ("worse", clear[clear.a12 < 0.5]))
        if len(arms)
    ]
    clauses += [f"the data can't tell {unclear} from {baseline}"] * bool(unclear)
    return f"{scope}, {'; '.join(clauses)}"


def _evidence(arms: pd.DataFrame) -> str:
    span = " to ".join(dict.fromkeys(f"{a12:.2f}" for a12 in (arms.a12.min(), arms.a12.max())))
    p = _p(arms.p_adjusted.max())
    relation = "<" if p.startswith("<") else "=" if len(arms) == 1 else "<="
    return f"A12 {span}, p {relation} {p.removeprefix('<')}"


def _measure(study: Study, runs: pd.DataFrame) -> str:
    if judged_on(runs) == "hypervolume":
        return "hypervolume"
    if judged_on(runs) == "holdout":
        return "held-out score"
    return "confirmed best score" if study.noisy else "best score"


def _budget(study: Study) -> str:
    limits = []
    for unit, limit in study.budget.items():
        if unit in ("attempts", "trials", "tokens"):
            limits.append(counted(int(limit), unit.removesuffix("s")))
        elif unit == "seconds":
            limits.append(format_duration(limit) if limit % 60 == 0 else f"{limit:g}s")
        else:
            limits.append(f"a cost of {limit:g}")
    return _listed(limits, "or")


def _digits(means: pd.Series[float]) -> int:
    """Four significant digits, or as many as it takes to tell the arms apart."""
    distinct = {f"{mean:.10g}" for mean in means}
    return next(d for d in range(4, 18) if len({f"{m:.{d}g}" for m in means}) >= len(distinct))


def _interval(row: dict[Any, Any], name: str, digits: int) -> str:
    if math.isnan(row[name]):
        return "-"
    whole = len(f"{abs(row[name]):.0f}")
    style = f".{max(digits, whole) if whole < 10 else digits}g"
    mean, low, high = (format(row[name + end], style) for end in ("", "_low", "_high"))
    return f"{mean} [{low}, {high}]" if row["runs"] > 1 else mean


def _to_target(row: dict[Any, Any]) -> str:
    needed = row["attempts_to_target"]
    shown = f"{needed:,.0f}" if math.isfinite(needed) else "-"
    return f"{shown} ({row['reached']}/{row['runs']} reached)"


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def _listed(words: Iterable[str], joint: str = "and") -> str:
    *rest, last = list(words) or [""]
    return f"{', '.join(rest)} {joint} {last}" if rest else last
