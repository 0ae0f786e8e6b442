"""Tries a problem's seed before a run spends anything on it."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev
from typing import Any

from archive.evidence import failing_score
from archive.records import Failure, Purpose, Result, Score
from archive.tree import File, Tree
from dgm.engine.jobs import TrialJob, Verdict
from dgm.engine.objectives import with_objectives
from dgm.engine.trials import explain_seed, trial_job
from dgm.errors import InputError
from dgm.evaluation.advice import advice_for, as_flags
from dgm.execution.local import LocalRunner, local_runner
from dgm.problems.improve.scorer import CommandScorer
from dgm.problems.problem import Problem, words_in
from dgm.text import one_line

REPEATS = 4
NAMED = SAMPLED = 5
BROKEN = File(b"\x00) a broken file (\n")
CURES = 5

Load = Callable[[dict[str, Any]], Problem]
"""Loads the problem, with some more settings."""

log = logging.getLogger("dgm")


@dataclass(frozen=True)
class Remark:
    text: str
    is_warning: bool = False


def score(problem: Problem) -> Result:
    """What a run would record for the seed."""
    with local_runner(problem) as runner:
        result = _passing(runner, verdict := _evaluate(runner, problem.seed(), most=None))
        for remark in _zero(runner, verdict):
            log.warning("%s", remark.text)
        return result


def examine(load: Load) -> Iterator[Remark]:
    """Raises InputError for what would stop a run."""
    problem = load({})
    settings, seed = problem.settings, problem.seed()
    mutable = [path for path, _ in seed.files() if problem.scope.is_mutable(path)]
    yield Remark(f"{settings.name}: {settings.score.direction} {settings.score.name}")
    yield _scope(problem, mutable)
    if isinstance(problem.scorer, CommandScorer):
        yield from _commands(problem, problem.scorer, mutable)
    with local_runner(problem) as runner:
        if problem.scorer.has_tasks:
            tasks, held_out = map(len, runner.task_ids())
            yield Remark(f"tasks: {tasks}, and {held_out} held out; up to {SAMPLED} are tried here")
        if isinstance((first := _evaluate(runner, seed)).outcome, Failure):
            said = [_explained(runner, first.outcome, first.log), *_cure(load, runner, first)]
            raise InputError("\n".join(said))
        results = [first.outcome]
        sample = " on those" if problem.scorer.has_tasks else ""
        yield Remark(f"the seed passes the gate and scores {results[0].score.value:.6g}{sample}")
        yield from (Remark(warning, is_warning=True) for warning in first.warnings)
        yield from _zero(runner, first)
        results += [_passing(runner, _evaluate(runner, seed, repeat=n)) for n in range(1, REPEATS)]
        yield _noise([result.score.value for result in results], problem)
        broken = seed.apply(dict.fromkeys(mutable, BROKEN))
        yield _blindness(_evaluate(runner, broken, gated=False), results)
        if problem.scorer.has_holdout:
            job = trial_job(settings, 0, seed, seed, Purpose.HOLDOUT)
            if isinstance(outcome := runner.evaluate(job).outcome, Failure):
                raise InputError(f"holdout fails on the seed: {outcome.reason}")
            yield Remark(f"the seed scores {outcome.score.value:.6g} held out")
    yield _exposure(problem)


def _evaluate(
    runner: LocalRunner, tree: Tree, repeat: int = 0, gated: bool = True, most: int | None = SAMPLED
) -> Verdict:
    """With tasks, it is the mean over at most so many, and fails only if all of them do."""
    settings = runner.problem.settings

    def evaluate(job: TrialJob) -> Verdict:
        began = time.monotonic()
        verdict = runner.evaluator.evaluate(job, gated)
        return with_objectives(job, verdict, settings.score, time.monotonic() - began)

    job = partial(trial_job, settings, 0, tree, tree, repeat=repeat)
    if not runner.problem.scorer.has_tasks:
        return evaluate(job())
    if not repeat and isinstance((gate := evaluate(job(Purpose.GATE))).outcome, Failure):
        return gate
    verdicts = {task: evaluate(job(task=task)) for task in runner.task_ids()[0][:most]}
    outcomes = {task: verdict.outcome for task, verdict in verdicts.items()}
    values = [o.score.value for o in outcomes.values() if isinstance(o, Result)]
    failures = [
        f"{task} fails: {o.reason}" for task, o in outcomes.items() if isinstance(o, Failure)
    ]
    if not values:
        return next(iter(verdicts.values()))
    mean = fmean(values + [failing_score((), values, settings.score.direction)] * len(failures))
    metrics = {settings.score.name: mean, "tasks": len(verdicts)}
    return Verdict(Result(Score(mean), metrics, feedback="\n".join(failures)), "", tuple(failures))


def _cure(load: Load, runner: LocalRunner, verdict: Verdict) -> Iterator[str]:
    """Show the seed what it seems to miss, one thing after another, until it passes."""
    settings: dict[str, Any] = {}
    for _ in range(CURES):
        assert isinstance(verdict.outcome, Failure)
        output = f"{verdict.outcome.reason}\n{verdict.log}"
        advice = advice_for(runner.problem, runner.boxes.policy, output)
        if not advice or settings == (settings := settings | dict(advice.settings)):
            break
        with _quietly(), local_runner(load(settings)) as runner:
            verdict = _evaluate(runner, runner.problem.seed())
        if isinstance(verdict.outcome, Result):
            value = verdict.outcome.score.value
            yield f"Tried, and the seed then scores {value:.6g}: {as_flags(settings)}"
            return
    if settings and isinstance(verdict.outcome, Failure):
        yield f"Tried {as_flags(settings)}, and then: {verdict.outcome.reason}"


@contextmanager
def _quietly() -> Iterator[None]:
    """What is said of a problem as it is loaded has been said already."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _zero(runner: LocalRunner, verdict: Verdict) -> Iterator[Remark]:
    """Many scorers catch every error, and then give 0."""
    result = verdict.outcome
    if isinstance(result, Failure) or result.score.value:
        return
    output = f"{verdict.log}\n{result.feedback}\n{list(result.metrics.values())}"
    if errors := re.findall(r"(?im)^.*(?:error|exception|failed|not found|timed? ?out).*$", output):
        advice = advice_for(runner.problem, runner.boxes.policy, output)
        said = f"the seed scores 0, and the scorer says: {one_line(errors[-1], 300)}"
        yield Remark(f"{said}\n{advice.text}" if advice else said, is_warning=True)


def _passing(runner: LocalRunner, verdict: Verdict) -> Result:
    if isinstance(verdict.outcome, Failure):
        raise InputError(_explained(runner, verdict.outcome, verdict.log))
    return verdict.outcome


def _explained(runner: LocalRunner, failure: Failure, log: str) -> str:
    said = explain_seed(failure, log)
    advice = advice_for(runner.problem, runner.boxes.policy, f"{log}\n{failure.reason}")
    return f"{said}\n{advice.text}" if advice and advice.text not in said else said


def _scope(problem: Problem, mutable: list[str]) -> Remark:
    if problem.described_scope:
        fix = "`dgm run` has your agent or model resolve it; to do without, list paths"
        return Remark(f"the scope is prose: {fix}.", is_warning=True)
    more = ", ..." if len(mutable) > NAMED else ""
    return Remark(f"mutable files: {len(mutable)} ({', '.join(mutable[:NAMED])}{more})")


def _commands(problem: Problem, scorer: CommandScorer, mutable: list[str]) -> Iterator[Remark]:
    test = problem.settings.gate.smoke
    if not test:
        fix = "Add a `test:` line; `dgm bootstrap` says what to test"
        yield Remark(f"nothing checks that a variant still works. {fix}.", is_warning=True)
    words = words_in(scorer.command, test)
    named = [path for path in mutable if words.issuperset(path.split("/"))]
    if named and not problem.described_scope:
        fix = "If it tests or measures, list it under `exclude:`"
        yield Remark(f"a command names {named[0]}, which may change. {fix}.", is_warning=True)
    if problem.dependencies:
        yield Remark(f"shown read-only, and not stored: {', '.join(problem.dependencies)}")


def _noise(values: list[float], problem: Problem) -> Remark:
    marked = problem.settings.score.noisy
    if len(set(values)) == 1:
        # An agent that fails every task may well pass some by chance once it is better.
        is_wasted = marked and not problem.scorer.has_tasks
        waste = ", so score.noisy may only cost repeats" if is_wasted else ""
        return Remark(f"no noise: {len(values)} scores of the seed are equal{waste}")
    spread = f"{len(values)} scores of the seed have a standard deviation of {stdev(values):.3g}"
    if marked:
        return Remark(f"noisy, as marked: {spread}")
    if problem.may_be_noisy:
        return Remark(f"noisy, as a run will find too: {spread}")
    way = "Set `noisy: true` under `score:`" if problem.state else "Pass `--set score.noisy=true`"
    if isinstance(problem.scorer, CommandScorer):
        way = "Add `noisy: true` under ## Check"
    fix = f"{way}, or a lucky draw will win"
    return Remark(f"the score is noisy: {spread}. {fix}.", is_warning=True)


def _blindness(broken: Verdict, results: list[Result]) -> Remark:
    """Under noise, "the same" is within three times the range of the seed's own scores."""
    values = [result.score.value for result in results]
    if isinstance(broken.outcome, Failure):
        return Remark("a broken copy of the seed fails, as it should")
    value = broken.outcome.score.value
    if abs(value - values[0]) > 3 * (max(values) - min(values)):
        return Remark(f"a broken copy of the seed scores differently: {value:.6g}")
    fix = "Check that the scorer reads the mutable files, by paths relative to its working folder"
    return Remark(f"a broken copy of the seed scores the same as the seed. {fix}.", is_warning=True)


def _exposure(problem: Problem) -> Remark:
    if problem.scorer.refereed:
        return Remark("scoring is refereed: variants can neither read the scorer nor set a score")
    if not problem.state:
        return Remark("scoring shares a sandbox with the variant, so read the winner's change")
    return Remark(
        "the scorer shares its sandbox with the variant, so a hostile variant could read or fool "
        "it. The refereed form, `def score(variant):`, keeps them apart.",
        is_warning=True,
    )
