"""Checks a stored run against itself: its hashes, the archive's rules, and its winner's score."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Failure, Member, Purpose, Status
from archive.state import RuleError, SearchState
from dgm.engine.scores import comparable_scores, evaluation_job, pooled
from dgm.engine.stops import Stop
from dgm.errors import InputError
from dgm.execution.local import local_runner
from dgm.problems import load_problem
from dgm.results.noise import chance_of_no_difference
from dgm.runs.launch import stored_problem
from dgm.runs.replay import choices, divergences
from dgm.settings.schema import Settings
from dgm.settings.strategies import DEFAULT, make_strategy, own_part, strategy_of

MAX_FAULTS = 10
FALSE_ALARMS = 0.001
"""How often a noisy winner that is sound may fail its check."""


@dataclass(frozen=True)
class Check:
    """`passed` is None for a check that could not be made, and `details` then says why."""

    name: str
    passed: bool | None
    details: tuple[str, ...] = ()


def verify(ledger: Ledger, path: Path, moved: Path | None) -> Iterator[Check]:
    """`moved` is where the problem is now, if not where the run left it."""
    settings = Settings.of(ledger)
    state = SearchState(ledger, settings.score.direction, settings.search.capacity)
    with ledger.snapshot():
        for name, faults in ("store", ledger.damage()), ("rules", _broken_rules(ledger, state)):
            yield (check := _check(name, faults))
            if not check.passed:
                return
        if not state.lineage.records:
            return
        try:
            strategy = make_strategy(own_part(settings.search.strategy), strategy_of(ledger))
        except InputError as error:
            yield Check("replay", None, (str(error),))
        else:
            yield _check("replay", divergences(ledger, strategy))
    yield _rescore(ledger, state.lineage.best, path, moved)


def _check(name: str, faults: Iterator[str]) -> Check:
    found = tuple(islice(faults, MAX_FAULTS))
    return Check(name, not found, found)


def _broken_rules(ledger: Ledger, state: SearchState) -> Iterator[str]:
    """The four rules, checked with no use of the strategy."""
    settings, lineage, chosen = Settings.of(ledger), state.lineage, choices(ledger)
    keeps_best = settings.search.strategy.partition("@")[0] == DEFAULT
    for attempt, change in ledger.entries():
        if fault := _unearned(ledger, attempt, lineage):
            yield f"attempt {attempt.id} {fault}"
        try:
            state.apply(attempt, change)
        except RuleError as error:
            yield str(error)
            return
        if keeps_best and lineage.records and lineage.best.id not in state.archive:
            yield f"the best was out of the archive after attempt {attempt.id}"
        for mutation in chosen.pop(len(lineage.attempts), ()):
            if not all(parent in state.archive for parent in mutation.parents):
                yield f"a parent of {mutation.attempt} was not in the archive when chosen"
    for mutations in chosen.values():
        yield f"attempt {mutations[0].attempt} saw attempts that the ledger lacks"
    if ledger.note("stopped_by") == Stop.ATTEMPTS:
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


def _rescore(ledger: Ledger, winner: Member, path: Path, moved: Path | None) -> Check:
    if not (moved or ledger.note("problem")):
        return Check("winner", None, ("it was scored in process, by a function that is not kept",))
    problem = load_problem(moved or stored_problem(ledger, path), Settings.of(ledger).flat())
    tree, settings = ledger.content.get(winner.tree), problem.settings
    repeats = range(1, 1 + settings.score.repeats) if settings.score.noisy else range(1)
    purpose = Purpose.CONFIRM if settings.score.noisy else Purpose.SEARCH
    seed_tree = ledger.seed()
    evaluations = ledger.evaluations(winner.tree)
    scores = []
    with local_runner(problem, path) as runner:
        if runner.version.fingerprint != evaluations[0].scorer:
            return Check("winner", False, ("the scorer has changed since it scored the winner",))
        for repeat in repeats:
            job = evaluation_job(settings, winner.id, tree, seed_tree, purpose, -repeat)
            outcome = runner.evaluate(job).outcome
            if isinstance(outcome, Failure):
                return Check(
                    "winner", False, (f"it now fails at {outcome.stage}: {outcome.reason}",)
                )
            scores.append(outcome.score)
    if settings.score.noisy:
        before = comparable_scores(ledger.evaluations(winner.tree, purpose) or evaluations[1:])
        same = len(before) < 2 or chance_of_no_difference(before, scores) >= FALSE_ALARMS
    else:
        same = scores[0].stage == winner.score.stage and math.isclose(
            scores[0].value, winner.score.value, rel_tol=1e-9, abs_tol=1e-12
        )
    mean = fmean(score.value for score in scores)
    said = f"attempt {winner.id} was given {winner.score.value:.10g}, and now scores {mean:.10g}"
    return Check("winner", same, (said,))
