"""One score for each variant. Under noise, a child that may be the best is raced against it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import le
from statistics import fmean, stdev

from archive.records import Estimate, Failure, Result, Score, Trial, Update
from dgm.engine.estimators.base import Estimator, Finding
from dgm.engine.newcomer import Newcomer
from dgm.engine.objectives import point_of
from dgm.engine.scheduler import Step
from dgm.engine.statistics import chance_of_no_gain, effect, signed_ranks, student_interval
from dgm.engine.trials import comparable_scores, pooled
from dgm.settings.schema import ScoreSettings

ALONE = 4
"""A variant that has no rival, such as the seed, is scored at most this many more times."""
PLAINLY_WORSE = 2.5
"""A first score so many of the incumbent's deviations behind gets no race."""
LONGEST = 8
"""The most pairs in a race, in multiples of `score.repeats`."""
PATIENCE_WITH_TIMES = 4
"""A race of times may be this much longer: they cost no money, and their noise comes in bursts."""
SPEED_UP = 0.08
"""A race of times goes on while the machine's noise could be hiding a gain of this share."""
RISK = 0.003
"""A child must show a gain at p < RISK / (4 + attempts since the last new best). On a simulated
drifting machine, one of ten children that gain nothing is then crowned in 11 runs of 400."""
_ONE_TRIAL = Update(spent=1)


def longest_race(score: ScoreSettings) -> int:
    """Return the most trials that scoring one child can take."""
    return 2 + 2 * LONGEST * score.repeats * (PATIENCE_WITH_TIMES if score.may_be_timed else 1)


class Race(Estimator):
    """Scores a child by racing it against the best, in as many pairs of trials as it takes.

    A child that is ahead, but not beyond doubt, counts as a tie. So noise never makes a new best.
    Where scores do not vary, a child's one trial is its score.
    """

    def conclude(self, child: Newcomer) -> Step[Finding]:
        trials = child.trials()[:1]
        if isinstance(first := pooled(trials), Failure) or not self._score.noisy:
            return Finding(first, _ONE_TRIAL)
        if child.id == 0:
            return (yield from self._alone(child))
        if self._may_join_front(trials[0]):
            return (yield from self._with_repeats(child, first))
        return (yield from self._against_best(child, first))

    def _may_join_front(self, first: Trial) -> bool:
        point = point_of(first, self._score)
        others = self._lineage.points.values()
        return bool(point) and not any(all(map(le, point, other)) for other in others)

    def _with_repeats(self, child: Newcomer, first: Score) -> Step[Finding]:
        """Repeat a child before its race, so that one lucky trial puts nothing on the front."""
        count = min(self._score.repeats, (child.most_trials + child.spare - 1) // 2)
        yield from self._runner.run([child.job(repeat=n + 1) for n in range(count)])
        outcome, update = yield from self._against_best(child, first)
        unraced = max(0, count - (update.spent - 1) // 2)
        return Finding(outcome, replace(update, spent=update.spent + unraced))

    def _against_best(self, child: Newcomer, first: Score) -> Step[Finding]:
        while True:
            best = self._lineage.best.id
            finding = yield from self._against(child, first, best)
            if self._lineage.best.id == best:  # Without a window, another may have won meanwhile.
                return finding

    def _alone(self, child: Newcomer) -> Step[Finding]:
        """Score a variant with no rival. Its first trial is left out, as it may have been lucky."""
        repeats = range(1, min(1 + ALONE, 1 + self._score.repeats, child.most_trials + child.spare))
        trials = yield from self._runner.run([child.job(repeat=n) for n in repeats or [1]])
        values = [score.value for score in comparable_scores(trials)]
        return self._finding(child, pooled(trials), values, 1 + len(trials))

    def _against(self, child: Newcomer, first: Score, best: int) -> Step[Finding]:
        incumbent, spent = self._lineage.scored[best].score, 1
        if first.stage > incumbent.stage:
            return (yield from self._alone(child))
        usual, spread = self._measurements(best)
        if first.stage == incumbent.stage and self._score.is_timed:
            # The machine drifts, so the first score is only worth comparing with a fresh one.
            ((_, now),), spent = (yield from self._runner.pairs([child.job()], best)), 2
            usual = now.outcome.score.value if isinstance(now.outcome, Result) else usual
        behind = self._direction.signed(usual - first.value)
        if first.stage < incumbent.stage or behind > PLAINLY_WORSE * spread:
            score = self._placed([first.value], [usual], first.stage, incumbent, False)
            return self._finding(child, score, [first.value], spent)
        return (yield from self._race(child, best, first, spent))

    def _race(self, child: Newcomer, best: int, first: Score, spent: int) -> Step[Finding]:
        incumbent, own, theirs = self._lineage.scored[best].score, list[float](), list[float]()
        won, raced = False, list[Trial]()
        for count in self._looks(max(0, child.most_trials + child.spare - spent) // 2):
            jobs = [child.job(repeat=n) for n in range(1 + len(raced), 1 + count)]
            for ours, other in (yield from self._runner.pairs(jobs, best)):
                raced.append(ours)
                if _stage(ours) == _stage(other) == incumbent.stage:
                    own.append(comparable_scores([ours])[0].value)
                    theirs.append(comparable_scores([other])[0].value)
            if isinstance(whole := pooled(raced), Failure) or whole.stage < incumbent.stage:
                return self._finding(child, whole, [], spent + 2 * len(raced))
            gains = [*map(self._direction.gain, own, theirs)]
            won = self._is_proven(gains)
            if won or (len(gains) > 1 and self._is_hopeless(gains, fmean(theirs))):
                break
        own, theirs = own or [first.value], theirs or [incumbent.value]
        score = self._placed(own, theirs, incumbent.stage, incumbent, won)
        return self._finding(child, score, own, spent + 2 * len(raced))

    def _looks(self, most: int) -> list[int]:
        """Return the numbers of pairs after which the race is judged, each half as many again."""
        repeats = self._score.repeats
        return sorted({min(most, max(2, round(repeats * 1.5**n))) for n in range(-2, 10)} - {0})

    def _is_proven(self, gains: Sequence[float]) -> bool:
        is_enough = len(gains) >= self._score.repeats
        stall = self._lineage.stall + self._lineage.tuning_stall
        return is_enough and chance_of_no_gain(gains) < RISK / (4 + stall + 1)

    def _is_hopeless(self, gains: Sequence[float], usual: float) -> bool:
        """Apply Wald's boundary, which misses one time in twenty a gain of `size` deviations."""
        size, count = math.sqrt(6 / self._score.repeats), len(gains)
        if self._score.is_timed and usual and (spread := stdev(gains)):
            size = min(size, SPEED_UP * abs(usual) / spread)
        evidence = count * max(effect(gains), effect(signed_ranks(gains)))
        return not any(gains) or evidence < count * size / 2 - math.log(20) / size

    def _measurements(self, attempt: int) -> tuple[float, float]:
        """Return the mean and the deviation of the scores by which a variant became the best.

        One that became the best before noise was found has too few to tell their deviation.
        """
        ledger, tree = self._runner.ledger, self._lineage.scored[attempt].tree
        trials = [t for t in ledger.trials(tree, scorer=self._state.scorer) if not t.rival]
        values = [score.value for score in comparable_scores(trials[1:] or trials)]
        return fmean(values), stdev(values) if len(values) > 1 else math.inf

    def _placed(
        self, own: list[float], theirs: list[float], stage: int, incumbent: Score, won: bool
    ) -> Score:
        """Return the child's mean, or its distance from the best's score if the mean misleads."""
        mean, beside, better = fmean(own), fmean(theirs), self._direction.better
        score = Score(mean, stage)
        if stage == incumbent.stage and (self._score.is_timed or won != better(score, incumbent)):
            is_ratio = self._score.is_timed and min(mean, beside, incumbent.value) > 0
            value = incumbent.value * mean / beside if is_ratio else incumbent.value + mean - beside
            score = Score(value, stage)
        return incumbent if not won and better(score, incumbent) else score

    def _finding(
        self, child: Newcomer, outcome: Score | Failure, values: list[float], spent: int
    ) -> Finding:
        if isinstance(outcome, Failure):
            return Finding(outcome, Update(spent=spent))
        bounds = student_interval(values)
        reach = None if bounds is None else (bounds[1] - bounds[0]) / 2
        low, high = (
            (None, None) if reach is None else (outcome.value - reach, outcome.value + reach)
        )
        estimate = Estimate(outcome, low, high, len(values))
        return Finding(outcome, Update(spent=spent, estimates={child.id: estimate}))


def _stage(trial: Trial) -> int | None:
    return trial.outcome.score.stage if isinstance(trial.outcome, Result) else None
