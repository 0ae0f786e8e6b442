"""Checks a stored run against itself: its hashes, the archive's rules, and its winner's score."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

from archive.ledger import Ledger
from archive.lineage import Lineage
from archive.records import Attempt, Failure, Purpose, Result, Score, Status, Trial, Update
from archive.state import RuleError, SearchState
from dgm.engine.statistics import chance_of_no_difference
from dgm.engine.stops import Stop
from dgm.engine.trials import pooled, trial_job
from dgm.errors import InputError
from dgm.execution.local import local_runner
from dgm.problems import load_problem
from dgm.runs.launch import stored_problem
from dgm.runs.replay import choices, divergences
from dgm.settings.schema import ScoreSettings, Settings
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
            own = own_part(settings.search.strategy)
            strategy = make_strategy(own, strategy_of(ledger), bool(settings.score.objectives))
        except InputError as error:
            yield Check("replay", None, (str(error),))
        else:
            yield _check("replay", divergences(ledger, strategy))
    yield _rescore(ledger, state, path, moved)


def _check(name: str, faults: Iterator[str]) -> Check:
    found = tuple(islice(faults, MAX_FAULTS))
    return Check(name, not found, found)


def _broken_rules(ledger: Ledger, state: SearchState) -> Iterator[str]:
    """The four rules, checked with no use of the strategy."""
    settings, lineage, chosen = Settings.of(ledger), state.lineage, choices(ledger)
    keeps_best = settings.search.strategy_name == DEFAULT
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
    if ledger.note("stopped_by") == Stop.ATTEMPTS:
        lost = set(range((settings.stop.attempts or 0) + 1)) - lineage.attempts.keys()
        yield from (f"attempt {attempt} is missing from the ledger" for attempt in sorted(lost))


def _holds_best(state: SearchState) -> bool:
    """Any of several equals will do, since workers may finish them in any order."""
    best = state.lineage.best
    return best.id in state.archive or any(m.score == best.score for m in state.archive.members)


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


def _rescore(ledger: Ledger, state: SearchState, path: Path, moved: Path | None) -> Check:
    if not (moved or ledger.note("problem")):
        return Check("winner", None, ("it was scored in process, by a function that is not kept",))
    problem = load_problem(moved or stored_problem(ledger, path), Settings.of(ledger).flat())
    settings, winner = problem.settings, state.lineage.best
    before = _to_repeat(ledger, state, settings.score)
    job = partial(trial_job, settings, winner.id, ledger.content.get(winner.tree), ledger.seed())
    now = []
    with local_runner(problem, path) as runner:
        if any(trial.scorer != runner.version.fingerprint for trial in before):
            return Check("winner", False, ("the scorer has changed since it scored the winner",))
        for number, old in enumerate(before, 1):
            repeat = -number if settings.score.noisy else 0
            outcome = runner.evaluate(job(old.purpose, repeat, old.task)).outcome
            if isinstance(outcome, Result):
                now.append(outcome.score)
            elif not (settings.score.noisy and old.task):
                said = f"it now fails at {outcome.stage}: {outcome.reason}"
                return Check("winner", False, (said,))
    then = [trial.outcome.score for trial in before if isinstance(trial.outcome, Result)]
    if not (then and now):
        return Check("winner", False if then else None, ("none of its trials gives a score",))
    if settings.score.noisy:
        same = min(len(then), len(now)) < 2 or chance_of_no_difference(then, now) >= FALSE_ALARMS
    else:
        same = all(map(_is_same, then, now))
    means = [fmean(score.value for score in scores) for scores in (then, now)]
    said = f"attempt {winner.id} was given {means[0]:.10g}, and now scores {means[1]:.10g}"
    return Check("winner", same, (said + f" in {len(now)} trials" * (len(now) > 1),))


def _to_repeat(ledger: Ledger, state: SearchState, score: ScoreSettings) -> list[Trial]:
    """Some of the winner's trials. Under noise, those that chose it were lucky, and so go last."""
    tree = state.lineage.best.tree
    found = {purpose: ledger.trials(tree, purpose, state.scorer) for purpose in Purpose}
    trials = found[Purpose.SEARCH]
    if score.noisy:
        held_out = [trial for trial in found[Purpose.HOLDOUT] if trial.task]
        trials = found[Purpose.CONFIRM] or held_out or trials[1:] or trials
    most = score.repeats if score.noisy or state.evidence.by_task else 1
    return [trial for trial in trials if isinstance(trial.outcome, Result)][:most]


def _is_same(a: Score, b: Score) -> bool:
    return a.stage == b.stage and math.isclose(a.value, b.value, rel_tol=1e-9, abs_tol=1e-12)
