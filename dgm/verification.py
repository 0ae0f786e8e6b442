"""Checks a stored run against itself: its hashes, the archive's rules, and its winner's score."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean, stdev

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Failure, Member, Mutation, Purpose, Score, Status, Turnover
from archive.search import Search, Strategy, StrategyError
from dgm import plugins
from dgm.assembly import assemble
from dgm.engine.evaluations import comparable_scores, evaluation_seed, pooled
from dgm.engine.jobs import EvaluationJob
from dgm.engine.seeds import derive_rng
from dgm.engine.sitting import stored_settings
from dgm.errors import InputError
from dgm.problems import load_problem
from dgm.settings import Settings

MAX_FAULTS = 10
FALSE_ALARMS = 0.001
"""How often a noisy winner that is sound may fail its check."""
Entries = list[tuple[Attempt, Turnover]]


@dataclass(frozen=True)
class Check:
    """`passed` is None for a check that could not be made, and `details` then says why."""

    name: str
    passed: bool | None
    details: tuple[str, ...] = ()


def verify(ledger: Ledger, path: Path, moved: Path | None) -> Iterator[Check]:
    """`moved` is where the problem is now, if not where the run left it."""
    settings = stored_settings(ledger)
    with ledger.snapshot():
        store = _check("store", ledger.damage())
        yield store
        if not store.passed:
            return
        entries = list(ledger.entries())
        rules = _check("rules", _broken_rules(ledger, entries, settings))
    yield rules
    if not (rules.passed and entries):
        return
    try:
        strategy = plugins.strategy_from(settings.search.strategy)
    except InputError as error:
        yield Check("replay", None, (str(error),))
    else:
        yield _check("replay", _replay(ledger, entries, settings, strategy))
    lineage = Lineage(settings.score.direction)
    for attempt, _ in entries:
        lineage.add(attempt)
    yield _rescore(ledger, lineage.best, path, moved)


def _check(name: str, faults: Iterator[str]) -> Check:
    found = tuple(islice(faults, MAX_FAULTS))
    return Check(name, not found, found)


def _choices(ledger: Ledger, entries: Entries) -> dict[int, list[Mutation]]:
    """The mutations by the number of attempts that they saw."""
    by_saw = defaultdict(list)
    for attempt, _ in entries[1:]:
        mutation = ledger.mutation(attempt.id)
        by_saw[mutation.saw].append(mutation)
    return by_saw


def _broken_rules(ledger: Ledger, entries: Entries, settings: Settings) -> Iterator[str]:
    """The four rules, checked with no use of the strategy."""
    lineage, members = Lineage(settings.score.direction), set[int]()
    choices = _choices(ledger, entries)
    for attempt, turnover in entries:
        if missing := [parent for parent in attempt.parents if parent not in lineage.attempts]:
            yield f"attempt {attempt.id} has the parent {missing[0]}, which the ledger lacks"
            return
        if fault := _unearned(ledger, attempt, lineage):
            yield f"attempt {attempt.id} {fault}"
        lineage.add(attempt)
        if turnover.admitted is not None:
            members.add(turnover.admitted)
            if turnover.admitted not in lineage.scored:
                yield f"{turnover.admitted} entered the archive without passing the gate"
        for eviction in turnover.evictions:
            if eviction.member not in members or not eviction.reason.strip():
                yield f"the eviction of {eviction.member} has no member or no reason"
            members.discard(eviction.member)
        if (
            settings.search.strategy == "archive"
            and lineage.records
            and lineage.best.id not in members
        ):
            yield f"the best was out of the archive after attempt {attempt.id}"
        for mutation in choices.pop(len(lineage.attempts), ()):
            if not members.issuperset(mutation.parents):
                yield f"a parent of {mutation.attempt} was not in the archive when chosen"
    for mutations in choices.values():
        yield f"attempt {mutations[0].attempt} saw attempts that the ledger lacks"
    if ledger.note("stopped_by") == "attempts":
        lost = set(range((settings.stop.attempts or 0) + 1)) - lineage.attempts.keys()
        yield from (f"attempt {attempt} is missing from the ledger" for attempt in sorted(lost))


def _unearned(ledger: Ledger, attempt: Attempt, earlier: Lineage) -> str | None:
    original = earlier.first_with(attempt.tree or "")
    if original != attempt.original:
        return f"is recorded as a duplicate of {attempt.original}, and is one of {original}"
    if attempt.status is not Status.SCORED:
        return "has a score though it was not scored" if attempt.score else None
    evaluations = ledger.evaluations(attempt.tree or "")
    earned = [pooled(part) for part in (evaluations[:1], evaluations[1:]) if part]
    return None if attempt.score in earned else "has a score that no evaluation gave it"


def _replay(
    ledger: Ledger, entries: Entries, settings: Settings, strategy: Strategy
) -> Iterator[str]:
    """Make each decision again. After a wrong eviction the rest cannot be judged."""
    search = Search(ledger, strategy, settings.score.direction, settings.search.capacity)
    # In a swarm the proposers choose the parents.
    choices = {} if ledger.note("swarm") else _choices(ledger, entries)
    try:
        for seen, (attempt, turnover) in enumerate(entries, 1):
            if (again := search.record(attempt)) != turnover:
                yield f"attempt {attempt.id} led to {turnover}, and now leads to {again}"
                return
            for mutation in choices.get(seen, ()):
                rng = derive_rng(settings.search.seed, mutation.attempt, "parent")
                if (parent := search.choose_parent(rng)) != mutation.parents[0]:
                    had = f"attempt {mutation.attempt} has the parent {mutation.parents[0]}"
                    yield f"{had}, and the sampler chooses {parent}"
    except StrategyError as error:
        yield str(error)


def _rescore(ledger: Ledger, winner: Member, path: Path, moved: Path | None) -> Check:
    stored = moved or ledger.note("problem")
    if stored is None:
        return Check("winner", None, ("it was scored in process, by a function that is not kept",))
    if not Path(stored).exists():
        raise InputError(f"the problem is no longer at {stored}; say where it is with --problem")
    problem = load_problem(stored, stored_settings(ledger).flat())
    tree, settings = ledger.content.get(winner.tree), problem.settings
    repeats = range(1, 1 + settings.score.repeats) if settings.score.noisy else range(1)
    purpose = Purpose.CONFIRM if settings.score.noisy else Purpose.SEARCH
    seed_tree = ledger.seed()
    evaluations = ledger.evaluations(winner.tree)
    scores = []
    with assemble(problem, path) as assembly:
        judge = assembly.judge()
        if judge.fingerprint != evaluations[0].scorer:
            return Check("winner", False, ("the scorer has changed since it scored the winner",))
        for repeat in repeats:
            seed = evaluation_seed(settings, tree, purpose, -repeat)
            job = EvaluationJob(winner.id, tree, seed_tree, purpose, repeat, seed)
            outcome = judge.evaluate(job).outcome
            if isinstance(outcome, Failure):
                return Check(
                    "winner", False, (f"it now fails at {outcome.stage}: {outcome.reason}",)
                )
            scores.append(outcome.score)
    if settings.score.noisy:
        before = comparable_scores(ledger.evaluations(winner.tree, purpose) or evaluations[1:])
        same = _compatible(before, scores)
    else:
        same = scores[0].stage == winner.score.stage and math.isclose(
            scores[0].value, winner.score.value, rel_tol=1e-9, abs_tol=1e-12
        )
    mean = fmean(score.value for score in scores)
    said = f"attempt {winner.id} was given {winner.score.value:.10g}, and now scores {mean:.10g}"
    return Check("winner", same, (said,))


def _compatible(before: list[Score], now: list[Score]) -> bool:
    """Whether Welch's t-test finds no difference between two sets of noisy scores."""
    from scipy import stats

    old, new = ([score.value for score in scores] for scores in (before, now))
    if len(old) < 2 or stdev(old) == stdev(new) == 0:
        return len(old) < 2 or old[0] == new[0]
    test = stats.ttest_ind_from_stats(
        fmean(old), stdev(old), len(old), fmean(new), stdev(new), len(new), False
    )
    return bool(test.pvalue >= FALSE_ALARMS)
