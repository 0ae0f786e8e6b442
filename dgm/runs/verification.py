"""Checks a stored run against itself: its hashes, the archive's rules, and its winner's score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.notes import Ending, Provenance
from archive.records import Attempt, Failure, Purpose, Score, Status, Update
from archive.state import RuleError, SearchState
from dgm.engine.rules import DEFAULT, OwnParts, rules_hash
from dgm.engine.stops import Stop
from dgm.engine.trials import pooled
from dgm.errors import InputError
from dgm.runs.rechecking import recheck
from dgm.runs.replay import choices, divergences
from dgm.settings.schema import Settings

MAX_FAULTS = 10


@dataclass(frozen=True)
class Check:
    """`passed` is None for a check that could not be made, and `details` then says why."""

    name: str
    passed: bool | None
    details: tuple[str, ...] = ()


def verify(
    ledger: Ledger,
    path: Path,
    moved: Path | None,
    cost: float | None = None,
    tokens: int | None = None,
) -> Iterator[Check]:
    """Make each check in turn, and spend no more on it than `cost` and `tokens` allow.

    `moved` is where the problem is now, if not where the run left it.
    """
    settings = Settings.of(ledger)
    state = SearchState(ledger, settings.score.direction, settings.search.capacity)
    with ledger.snapshot():
        for name, faults in ("store", ledger.damage()), ("rules", _broken_rules(ledger, state)):
            yield (check := _check(name, faults))
            if not check.passed:
                return
        if not state.lineage.records:
            return
        yield _replay(ledger, settings)
    found = recheck(ledger, state, path, moved, {"stop.cost": cost, "stop.tokens": tokens})
    yield from (Check(name, passed, (said,)) for name, (passed, said) in found.items())


def _replay(ledger: Ledger, settings: Settings) -> Check:
    """Make the run's decisions again, if one set of rules made them all and it is today's."""
    if ledger.read(Provenance).rules != rules_hash():
        why = "another dgm, scorer or strategy made part of the run"
        return Check("replay", None, (f"{why}, so this doesn't remake its decisions",))
    try:
        own = OwnParts.load(settings)
    except InputError as error:
        return Check("replay", None, (str(error),))
    return _check("replay", divergences(ledger, own))


def _check(name: str, faults: Iterator[str]) -> Check:
    found = tuple(islice(faults, MAX_FAULTS))
    return Check(name, not found, found)


def _broken_rules(ledger: Ledger, state: SearchState) -> Iterator[str]:
    """The four rules, checked with no use of the strategy."""
    settings, lineage, chosen = Settings.of(ledger), state.lineage, choices(ledger)
    keeps_best = settings.search.strategy == DEFAULT
    keeps_best &= settings.search.allocation != "minibatch"
    for commit in ledger.commits():
        attempt, update = commit.attempt, commit.update
        if attempt and (fault := _unearned(ledger, attempt, update, lineage)):
            yield f"attempt {attempt.id} {fault}"
        try:
            state.apply(commit)
        except RuleError as error:
            yield str(error)
            return
        yield from _unfounded(ledger, update, state)
        is_settled = keeps_best and lineage.records and not (lineage.is_chosen or state.scorer)
        if attempt and is_settled and not _holds_best(state):
            yield f"the best was out of the archive after attempt {attempt.id}"
        for mutation in chosen.pop(len(lineage.attempts), ()):
            if not all(parent in state.archive for parent in mutation.parents):
                yield f"a parent of {mutation.attempt} was not in the archive when chosen"
    for mutations in chosen.values():
        yield f"attempt {mutations[0].attempt} saw attempts that the ledger lacks"
    if ledger.read(Ending).stopped_by == Stop.ATTEMPTS:
        lost = set(range((settings.stop.attempts or 0) + 1)) - lineage.attempts.keys()
        yield from (f"attempt {attempt} is missing from the ledger" for attempt in sorted(lost))


def _holds_best(state: SearchState) -> bool:
    """Any of several equals will do, since workers may finish them in any order."""
    best = state.lineage.best
    return best.id in state.archive or not state.lineage.direction.better(
        best.score, than=state.archive.best.score
    )


def _unearned(
    ledger: Ledger, attempt: Attempt, update: Update | None, earlier: Lineage
) -> str | None:
    original = earlier.first_with(attempt.tree or "")
    if original != attempt.original:
        return f"is recorded as a duplicate of {attempt.original}, and is one of {original}"
    if attempt.status is not Status.SCORED:
        return "has a score though it was not scored" if attempt.score else None
    if update and attempt.id in update.estimates:
        earned: list[Score | Failure] = [update.estimates[attempt.id].score]
    else:
        trials = [t for t in ledger.trials(attempt.tree or "") if not t.rival]
        versions = [
            [t for t in trials if t.scorer == scorer] for scorer in {t.scorer for t in trials}
        ]
        parts = [part for each in (trials, *versions) for part in (each[:1], each[1:]) if part]
        earned = list(map(pooled, parts))
    return None if attempt.score in earned else "has a score that no trial gave it"


def _unfounded(ledger: Ledger, update: Update | None, state: SearchState) -> Iterator[str]:
    for seen in update.observations if update else ():
        tree = state.lineage.attempts[seen.attempt].tree or ""
        # A minibatch is run beside the parent, and without noise a trial that confirmed is reused.
        ways = [(Purpose.SEARCH, 0), (Purpose.SEARCH, seen.attempt), (Purpose.CONFIRM, 0)]
        keys = [(tree, purpose, seen.task, rival, seen.repeat) for purpose, rival in ways]
        outcomes = [t.outcome for key in keys if (t := ledger.trial(key, state.scorer))]
        if not any(isinstance(o, Failure) or o.score.value == seen.value for o in outcomes):
            yield f"attempt {seen.attempt} has a score on {seen.task!r} that no trial gave it"
