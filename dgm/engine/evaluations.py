"""Gets contents scored: each once, unless noise calls for repeats."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from archive.ledger import Ledger
from archive.records import Evaluation, Failure, Purpose, Result, Score
from archive.tree import Tree
from dgm.engine.jobs import EvaluationJob, Judge, Verdict
from dgm.engine.seeds import derive_seed
from dgm.engine.workers import Workers
from dgm.settings import Settings


class Evaluations:
    """An evaluation belongs to a content and not to an attempt, so attempts in flight share it."""

    def __init__(self, ledger: Ledger, judge: Judge, workers: Workers, settings: Settings) -> None:
        self._ledger = ledger
        self._judge = judge
        self._workers = workers
        self._settings = settings
        self._in_progress: set[tuple[str, Purpose, int]] = set()

    def get(
        self, attempt: int, tree: Tree, purpose: Purpose, repeats: range, passed: Tree | None = None
    ) -> Score | Failure | None:
        """The outcome over these repeats, or None while some are missing, which it then starts."""
        wanted = {repeat: (tree.hash, purpose, repeat) for repeat in repeats}
        if not self._in_progress.isdisjoint(wanted.values()):
            return None
        done = [e for e in self._ledger.evaluations(tree.hash, purpose) if e.repeat in repeats]
        missing = sorted(wanted.keys() - {evaluation.repeat for evaluation in done})
        for repeat in missing:
            seed = evaluation_seed(self._settings, tree, purpose, repeat)
            self._start(EvaluationJob(attempt, tree, passed or tree, purpose, repeat, seed))
        return None if missing else pooled(done)

    def _start(self, job: EvaluationJob) -> None:
        key = (job.tree.hash, job.purpose, job.repeat)

        def save(verdict: Verdict, seconds: float) -> None:
            scorer, outcome, log = self._judge.fingerprint, verdict.outcome, verdict.log
            self._ledger.add_evaluation(
                Evaluation(
                    job.tree.hash, job.purpose, job.repeat, job.seed, scorer, outcome, log, seconds
                )
            )
            self._in_progress.remove(key)

        self._in_progress.add(key)
        self._workers.start(self._judge.evaluate, job, save)


def evaluation_seed(settings: Settings, tree: Tree, purpose: Purpose, repeat: int) -> int:
    """Fresh for each content if the problem is noisy. Otherwise all meet the same seed."""
    content = tree.hash if settings.score.noisy else ""
    return derive_seed(settings.search.seed, content, purpose, repeat)


def pooled(evaluations: Sequence[Evaluation]) -> Score | Failure:
    """The first failure among repeats, or else their mean."""
    for evaluation in evaluations:
        if isinstance(evaluation.outcome, Failure):
            return evaluation.outcome
    scores = comparable_scores(evaluations)
    return Score(fmean(score.value for score in scores), scores[0].stage)


def comparable_scores(evaluations: Sequence[Evaluation]) -> list[Score]:
    """The scores of the earliest stage at which a repeat stopped, since stages do not mix."""
    scores = [e.outcome.score for e in evaluations if isinstance(e.outcome, Result)]
    stage = min((score.stage for score in scores), default=1)
    return [score for score in scores if score.stage == stage]
