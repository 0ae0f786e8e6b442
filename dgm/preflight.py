"""Tries a problem's seed before a run spends anything on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import stdev

from archive.records import Failure, Purpose, Result
from archive.tree import File, Tree
from dgm.assembly import assemble
from dgm.engine.evaluations import evaluation_seed
from dgm.engine.jobs import EvaluationJob, Verdict
from dgm.engine.loop import explain_seed
from dgm.errors import InputError
from dgm.problems.improve.scorer import CommandScorer, remarks_in
from dgm.problems.problem import Problem, words_in
from dgm.scoring.judge import SandboxedJudge

REPEATS = 4
NAMED = 5
BROKEN = File(b"\x00) a broken file (\n")


@dataclass(frozen=True)
class Finding:
    text: str
    is_warning: bool = False


def score(problem: Problem) -> Result:
    """What a run would record for the seed."""
    with assemble(problem) as assembly:
        return _passing(_evaluate(problem, assembly.judge(), problem.seed(), Purpose.SEARCH, 0))


def examine(problem: Problem) -> Iterator[Finding]:
    """Raises InputError for what would stop a run."""
    settings, seed = problem.settings, problem.seed()
    mutable = [path for path, _ in seed.files() if problem.scope.is_mutable(path)]
    yield Finding(f"{settings.name}: {settings.score.direction} {settings.score.name}")
    yield _scope(problem, mutable)
    if isinstance(problem.scorer, CommandScorer):
        yield from _commands(problem, problem.scorer, mutable)
    with assemble(problem) as assembly:
        judge = assembly.judge()
        results = [_passing(_evaluate(problem, judge, seed, Purpose.SEARCH, 0))]
        yield Finding(f"the seed passes the gate and scores {results[0].score.value:.6g}")
        if isinstance(problem.scorer, CommandScorer):
            yield from (Finding(remark, is_warning=True) for remark in remarks_in(results[0]))
        for repeat in range(1, REPEATS):
            results.append(_passing(_evaluate(problem, judge, seed, Purpose.SEARCH, repeat)))
        yield _noise([result.score.value for result in results], problem)
        broken = seed.apply(dict.fromkeys(mutable, BROKEN))
        first = evaluation_seed(settings, seed, Purpose.SEARCH, 0)
        yield _blindness(judge.score_unchecked(broken, first), results)
        if judge.has_holdout:
            outcome = _evaluate(problem, judge, seed, Purpose.HOLDOUT, 0).outcome
            if isinstance(outcome, Failure):
                raise InputError(f"holdout fails on the seed: {outcome.reason}")
            yield Finding(f"the seed scores {outcome.score.value:.6g} held out")
    yield _exposure(problem)


def _evaluate(
    problem: Problem, judge: SandboxedJudge, seed: Tree, purpose: Purpose, repeat: int
) -> Verdict:
    number = evaluation_seed(problem.settings, seed, purpose, repeat)
    return judge.evaluate(EvaluationJob(0, seed, seed, purpose, repeat, number))


def _passing(verdict: Verdict) -> Result:
    if isinstance(verdict.outcome, Failure):
        raise InputError(explain_seed(verdict.outcome, verdict.log))
    return verdict.outcome


def _scope(problem: Problem, mutable: list[str]) -> Finding:
    if problem.described_scope:
        fix = "`dgm run` has your agent or model resolve it; to do without, list paths"
        return Finding(f"the scope is prose: {fix}.", is_warning=True)
    more = ", ..." * (len(mutable) > NAMED)
    return Finding(f"mutable files: {len(mutable)} ({', '.join(mutable[:NAMED])}{more})")


def _commands(problem: Problem, scorer: CommandScorer, mutable: list[str]) -> Iterator[Finding]:
    test = problem.settings.gate.smoke
    if not test:
        fix = "Add a `test:` line; `dgm bootstrap` says what to test"
        yield Finding(f"nothing checks that a variant still works. {fix}.", is_warning=True)
    words = words_in(scorer.command, test)
    named = [path for path in mutable if words.issuperset(path.split("/"))]
    if named and not problem.described_scope:
        fix = "If it tests or measures, list it under `exclude:`"
        yield Finding(f"a command names {named[0]}, which may change. {fix}.", is_warning=True)
    if problem.dependencies:
        yield Finding(f"shown read-only, and not stored: {', '.join(problem.dependencies)}")


def _noise(values: list[float], problem: Problem) -> Finding:
    marked = problem.settings.score.noisy
    if len(set(values)) == 1:
        waste = ", so score.noisy may only cost repeats" * marked
        return Finding(f"no noise: {len(values)} scores of the seed are equal{waste}")
    spread = f"{len(values)} scores of the seed have a standard deviation of {stdev(values):.3g}"
    if marked:
        return Finding(f"noisy, as marked: {spread}")
    way = "Set `noisy: true` under `score:`" if problem.state else "Pass `--set score.noisy=true`"
    if isinstance(problem.scorer, CommandScorer):
        way = "Add `noisy: true` under ## Check"
    fix = f"{way}, or a lucky draw will win"
    return Finding(f"the score is noisy: {spread}. {fix}.", is_warning=True)


def _blindness(broken: Verdict, results: list[Result]) -> Finding:
    """Under noise, "the same" is within three times the range of the seed's own scores."""
    values = [result.score.value for result in results]
    if isinstance(broken.outcome, Failure):
        return Finding("a broken copy of the seed fails, as it should")
    value = broken.outcome.score.value
    if abs(value - values[0]) > 3 * (max(values) - min(values)):
        return Finding(f"a broken copy of the seed scores differently: {value:.6g}")
    fix = "Check that the scorer reads the mutable files, by paths relative to its working folder"
    return Finding(
        f"a broken copy of the seed scores the same as the seed. {fix}.", is_warning=True
    )


def _exposure(problem: Problem) -> Finding:
    if problem.scorer.refereed:
        return Finding("scoring is refereed: variants can neither read the scorer nor set a score")
    if not problem.state:
        return Finding("scoring shares a sandbox with the variant, so read the winner's change")
    return Finding(
        "the scorer shares its sandbox with the variant, so a hostile variant could read or fool "
        "it. The refereed form, `def score(variant):`, keeps them apart.",
        is_warning=True,
    )
