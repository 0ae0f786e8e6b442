"""One noisy score: a child that may be the best is raced against the incumbent, in pairs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import le
from statistics import fmean, stdev

from archive.records import Estimate, Failure, Result, Room, Score, Trial, Update
from dgm.engine.allocations.base import Allocation, Candidate, Finding
from dgm.engine.objectives import point_of
from dgm.engine.statistics import chance_of_no_gain, effect, signed_ranks, student_interval
from dgm.engine.steps import Step
from dgm.engine.trials import comparable_scores, pooled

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


class Race(Allocation):
    """A child that is ahead, but not beyond doubt, counts as a tie. So noise is never the best."""

    def most_trials(self, room: Room) -> int | None:
        repeats = self._settings.score.repeats
        most = 2 + 2 * LONGEST * repeats * self._patience
        if room.trials is None:
            return most
        return min(most, room.trials) if room.trials > repeats else None

    def conclude(self, candidate: Candidate, trials: list[Trial]) -> Step[Finding]:
        if isinstance(first := pooled(trials), Failure):
            return Finding(first)
        if candidate.decision.attempt == 0:
            return (yield from self._alone(candidate))
        if self._may_join_front(trials[0]):
            return (yield from self._with_repeats(candidate, first))
        return (yield from self._against_best(candidate, first))

    def _may_join_front(self, first: Trial) -> bool:
        point = point_of(first, self._settings.score)
        others = self._lineage.points.values()
        return bool(point) and not any(all(map(le, point, other)) for other in others)

    def _with_repeats(self, candidate: Candidate, first: Score) -> Step[Finding]:
        """So that one lucky trial puts nothing on the front. A race begins with the same trials."""
        count = min(self._settings.score.repeats, (candidate.decision.trials - 1) // 2)
        yield from self.trials.run([self._job(candidate, repeat=n + 1) for n in range(count)])
        outcome, update = yield from self._against_best(candidate, first)
        assert update, "a race says what it spent"
        unraced = max(0, count - (update.spent - 1) // 2)
        return Finding(outcome, replace(update, spent=update.spent + unraced))

    def _against_best(self, candidate: Candidate, first: Score) -> Step[Finding]:
        while True:
            best = self._lineage.best.id
            finding = yield from self._against(candidate, first, best)
            if self._lineage.best.id == best:  # Without a window, another may have won meanwhile.
                return finding

    @property
    def _patience(self) -> int:
        return PATIENCE_WITH_TIMES if self._settings.score.is_timed else 1

    def _alone(self, candidate: Candidate) -> Step[Finding]:
        """The first score is left out, since it may have been lucky by selection."""
        repeats = range(1, 1 + self._settings.score.repeats)
        trials = yield from self.trials.run([self._job(candidate, repeat=n) for n in repeats])
        values = [score.value for score in comparable_scores(trials)]
        return self._finding(candidate, pooled(trials), values, 1 + len(trials))

    def _against(self, candidate: Candidate, first: Score, best: int) -> Step[Finding]:
        incumbent, spent = self._lineage.scored[best].score, 1
        if first.stage > incumbent.stage:
            return (yield from self._alone(candidate))
        usual, spread = self._measurements(best)
        if first.stage == incumbent.stage and self._settings.score.is_timed:
            # The machine drifts, so the first score is only worth comparing with a fresh one.
            ((_, now),), spent = (yield from self.trials.pairs([self._job(candidate)], best)), 2
            usual = now.outcome.score.value if isinstance(now.outcome, Result) else usual
        behind = self._direction.signed(usual - first.value)
        if first.stage < incumbent.stage or behind > PLAINLY_WORSE * spread:
            score = self._placed([first.value], [usual], first.stage, incumbent, False)
            return self._finding(candidate, score, [first.value], spent)
        return (yield from self._race(candidate, best, first, spent))

    def _race(self, candidate: Candidate, best: int, first: Score, spent: int) -> Step[Finding]:
        incumbent, own, theirs = self._lineage.scored[best].score, list[float](), list[float]()
        won, raced = False, list[Trial]()
        for count in self._looks((candidate.decision.trials - spent) // 2):
            jobs = [self._job(candidate, repeat=n) for n in range(1 + len(raced), 1 + count)]
            for ours, other in (yield from self.trials.pairs(jobs, best)):
                raced.append(ours)
                if _stage(ours) == _stage(other) == incumbent.stage:
                    own.append(comparable_scores([ours])[0].value)
                    theirs.append(comparable_scores([other])[0].value)
            if isinstance(whole := pooled(raced), Failure) or whole.stage < incumbent.stage:
                return self._finding(candidate, whole, [], spent + 2 * len(raced))
            gains = [self._direction.signed(a - b) for a, b in zip(own, theirs, strict=True)]
            won = self._is_proven(gains)
            if won or (len(gains) > 1 and self._is_hopeless(gains, fmean(theirs))):
                break
        own, theirs = own or [first.value], theirs or [incumbent.value]
        score = self._placed(own, theirs, incumbent.stage, incumbent, won)
        return self._finding(candidate, score, own, spent + 2 * len(raced))

    def _looks(self, most: int) -> list[int]:
        """The numbers of pairs after which the race is judged. They grow by half each time."""
        repeats = self._settings.score.repeats
        return sorted({min(most, max(2, round(repeats * 1.5**n))) for n in range(-2, 10)} - {0})

    def _is_proven(self, gains: Sequence[float]) -> bool:
        is_enough = len(gains) >= self._settings.score.repeats
        return is_enough and chance_of_no_gain(gains) < RISK / (4 + self._lineage.stall + 1)

    def _is_hopeless(self, gains: Sequence[float], usual: float) -> bool:
        """Wald's boundary, which misses one time in twenty a gain of `size` deviations."""
        size, count = math.sqrt(6 / self._settings.score.repeats), len(gains)
        if self._settings.score.is_timed and usual and (spread := stdev(gains)):
            size = min(size, SPEED_UP * abs(usual) / spread)
        evidence = count * max(effect(gains), effect(signed_ranks(gains)))
        return not any(gains) or evidence < count * size / 2 - math.log(20) / size

    def _measurements(self, attempt: int) -> tuple[float, float]:
        """The mean and the deviation of the scores by which it became the best."""
        ledger, tree = self.trials.ledger, self._lineage.scored[attempt].tree
        trials = [t for t in ledger.trials(tree, scorer=self.trials.only) if not t.rival]
        values = [score.value for score in comparable_scores(trials[1:] or trials)]
        return fmean(values), stdev(values) if len(values) > 1 else 0.0

    def _placed(
        self, own: list[float], theirs: list[float], stage: int, incumbent: Score, won: bool
    ) -> Score:
        """Its mean, unless only its distance from the incumbent puts it in its right place."""
        mean, beside, better = fmean(own), fmean(theirs), self._direction.better
        score = Score(mean, stage)
        if stage == incumbent.stage and (
            self._settings.score.is_timed or won != better(score, incumbent)
        ):
            is_ratio = self._settings.score.is_timed and min(mean, beside, incumbent.value) > 0
            value = incumbent.value * mean / beside if is_ratio else incumbent.value + mean - beside
            score = Score(value, stage)
        return incumbent if not won and better(score, incumbent) else score

    def _finding(
        self, candidate: Candidate, outcome: Score | Failure, values: list[float], spent: int
    ) -> Finding:
        if isinstance(outcome, Failure):
            return Finding(outcome, Update(spent=spent))
        bounds = student_interval(values)
        reach = None if bounds is None else (bounds[1] - bounds[0]) / 2
        low, high = (
            (None, None) if reach is None else (outcome.value - reach, outcome.value + reach)
        )
        estimate = Estimate(outcome, low, high, len(values))
        return Finding(
            outcome, Update(spent=spent, estimates={candidate.decision.attempt: estimate})
        )


def _stage(trial: Trial) -> int | None:
    return trial.outcome.score.stage if isinstance(trial.outcome, Result) else None
