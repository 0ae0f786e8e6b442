"""Decides which variant tuning works on next, and keeps its near copies out of the archive.

A variant that a mutator made, and the children that differ from it only in numbers or in what they
inherit, are one **family**. The best of a family is its **leader**, and stands for it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from archive.lineage import front
from archive.members import Archive
from archive.records import OUTDATED, Attempt, BudgetLeft, Decision, Eviction, Move, margin_of
from archive.strategy import Retention
from dgm.engine.budget import ENDING
from dgm.engine.trials import TrialRunner
from dgm.tuning.experiments import Experiment, Experiments
from dgm.tuning.numbers import Numbers, Values

CONTENDERS = 8
"""Tuning goes to the families of only this many of the best members."""
FAIR_CHANCE = 4
"""A family is judged as if it had already missed so often, so that one miss counts for little."""
SLIGHT = 0.02
"""A gain of no more than this share of all that tuning has won for a family counts as a miss."""
IN_A_ROW, PATIENCE = 3, 4
"""A variant is continued the first number of times in a row before its numbers get a turn. After
the second number of misses it is not continued again, or after half as many if it has numbers."""
REMEMBERED, REPEATS = 400, 3
"""The tuner is shown this many experiments. After so many duplicates in a row it has run out."""


class Choice(NamedTuple):
    parent: int
    move: Move


class Tuning:
    """Reads the families from the lineage. It depends on the commits alone."""

    def __init__(self, runner: TrialRunner, is_mutable: Callable[[str], bool]) -> None:
        self._runner, self._state, self._lineage = runner, runner.state, runner.state.lineage
        self._is_mutable = is_mutable
        self._numbers: dict[int, Numbers] = {}
        self._values: dict[int, Values] = {}

    def next_within(
        self, left: BudgetLeft, open_: Collection[Decision]
    ) -> tuple[BudgetLeft, Choice | None]:
        """Return the budget without a child that nobody can make, and what to tune if that is due.

        Once the mutator's attempts are used, tuning waits for the last of them, which may win.
        """
        is_waiting = not left.may_mutate and any(
            d.parent is not None and not d.tuning for d in open_
        )
        choice = None
        if left.may_tune and left.next_attempt is not None and not is_waiting:
            choice = self._choose(open_, is_ending=not left.may_mutate or left.progress > ENDING)
        return left if choice or left.may_mutate else left._replace(next_attempt=None), choice

    def _choose(self, open_: Collection[Decision], is_ending: bool) -> Choice | None:
        """Choose the family with the lowest rank^2 * (FAIR_CHANCE + misses since its last gain).

        A family has the better of two ranks: its leader's, and its first variant's among the first
        variants. So a new design is not held to the score of one that has been tuned. Under noise
        only the best is tuned. If the run `is_ending`, the rank is cubed.
        """
        lineage, archive = self._lineage, self._state.archive
        ranked = [archive.ids[place] for place in archive.ranks().argsort()]
        ranked.sort(key=lambda member: member != lineage.best.id)
        leaders = lineage.leaders(ranked)
        is_noisy = self._runner.settings.score.noisy or lineage.is_chosen
        firsts = [*leaders][: 1 if is_noisy else None]
        key = lineage.direction.key
        as_made = sorted(firsts, key=lambda first: key(lineage.scored[first].score), reverse=True)
        ranks = {first: rank for rank, first in enumerate(firsts[:CONTENDERS], 1)}
        for rank, first in enumerate(as_made[:CONTENDERS], 1):
            ranks[first] = min(rank, ranks.get(first, rank))
        steepness = 3 if is_ending else 2
        costs = {
            leaders[first]: rank**steepness * (FAIR_CHANCE + self._misses(first, open_))
            for first, rank in ranks.items()
        }
        choices = (self._move_for(leader, open_) for leader in sorted(costs, key=costs.__getitem__))
        return next(filter(None, choices), None)

    def experiments(self, parent: int, move: Move = Move.TUNE) -> Experiments:
        first, attempts = self._lineage.untuned[parent], self._lineage.attempts
        tried = [attempts[id_] for id_ in self._lineage.tuned.get(first, ())[-REMEMBERED:]]
        done = [
            Experiment(self.values(each.parents[0]), self.values(each.id), self._gain(each))
            for each in tried
            if each.move is Move.TUNE and each.tree and each.original is None
        ]
        return Experiments(self.numbers(first), tuple(done), self.values(parent), move)

    def numbers(self, first: int) -> Numbers:
        """Return the numbers of the variant that began a family."""
        if first not in self._numbers:
            if len(self._numbers) > 4 * CONTENDERS:
                del self._numbers[next(iter(self._numbers))]
            tree, seed = self._runner.tree_of(first), self._runner.tree_of(0)
            blocks = self._runner.settings.gate.blocks is not False
            self._numbers[first] = Numbers.of(tree, seed, self._is_mutable, blocks)
        return self._numbers[first]

    def values(self, variant: int) -> Values:
        """Return the values that a variant has for its family's numbers."""
        numbers = self.numbers(self._lineage.untuned[variant])
        if len(self._values.get(variant, ())) != len(numbers.each):
            tree = self._runner.ledger.content.get(str(self._lineage.attempts[variant].tree))
            self._values[variant] = numbers.values_in(tree) or numbers.values
        return self._values.get(variant, ())

    def _move_for(self, leader: int, open_: Collection[Decision]) -> Choice | None:
        """Go on from kept files for as long as that pays, and otherwise change numbers."""
        lineage = self._lineage
        first = lineage.untuned[leader]
        latest = [lineage.attempts[id_] for id_ in reversed(lineage.tuned.get(first, ()))]
        has_run_out = sum(each.original is not None for each in latest[:REPEATS]) == REPEATS
        has_numbers = not has_run_out and self.experiments(leader).worth_changing.any()
        continued = [each for each in latest if each.move is Move.CONTINUE]
        misses = len([*takewhile(lambda each: not self._has_gained(each), continued)])
        in_a_row = len([*takewhile(lambda each: each.move is Move.CONTINUE, latest)])
        is_due = misses < PATIENCE / 2 and in_a_row < IN_A_ROW if has_numbers else misses < PATIENCE
        family = [member for member in self._state.archive if lineage.untuned[member] == first]
        taken = {d.parent for d in open_ if d.tuning is Move.CONTINUE}
        taken |= {each.parent for each in continued}
        for member in sorted(family, key=lambda member: member != leader) if is_due else ():
            is_new = self._runner.legacy_of(member) != self._runner.tree_of(member).inherited
            if is_new and member not in taken and self._runner.legacy_of(member):
                return Choice(member, Move.CONTINUE)
        return Choice(leader, Move.TUNE) if has_numbers else None

    def _misses(self, first: int, open_: Collection[Decision]) -> int:
        lineage = self._lineage
        gains = [self._gain(lineage.attempts[id_]) or 0 for id_ in lineage.tuned.get(first, ())]
        least = SLIGHT * sum(gain for gain in gains if gain > 0)
        begun = sum(lineage.untuned[d.parent or 0] == first for d in open_ if d.tuning)
        return begun + len([*takewhile(lambda gain: gain <= least, reversed(gains))])

    def _has_gained(self, attempt: Attempt) -> bool:
        return (self._gain(attempt) or 0) > 0

    def _gain(self, attempt: Attempt) -> float | None:
        """Return what a child gained on its parent beyond the noise, or None if it broke.

        Many scorers give a broken program 0 rather than fail it.
        """
        lineage, parent = self._lineage, self._lineage.scored[attempt.parents[0]]
        if not (score := attempt.score):
            return 0.0 if attempt.original is not None else None
        if OUTDATED in (score.stage, parent.score.stage):
            return 0.0
        if score.stage != parent.score.stage:
            return (abs(score.value) or 1.0) if score.stage > parent.score.stage else None
        own, theirs = map(self._state.evidence.means, (attempt.id, parent.id))
        if shared := sorted(own.keys() & theirs.keys()):
            return lineage.direction.gain(
                *(fmean(map(m.__getitem__, shared)) for m in (own, theirs))
            )
        gain = lineage.direction.gain(score.value, parent.score.value)
        if gain < 0 and not score.value:
            return None
        is_noise = gain < 0 and -gain <= 3 * margin_of(lineage.estimates.get(parent.id))
        return 0.0 if is_noise else gain


class OneOfAFamily:
    """Is the retention rule for a tuned child, which takes its leader's place or else leaves.

    Beside the leader there stay the latest continuation, whose checkpoint may yet pay, and while
    scores are still revised the family's first variant and its runner-up. With several objectives,
    so do the family's best trade-offs.
    """

    def __init__(self, usual: Retention) -> None:
        self._usual = usual

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        lineage, newcomer = archive.lineage, archive.ids[-1]
        first, ranks = lineage.untuned[newcomer], archive.ranks()
        ranked = [archive.ids[place] for place in ranks.argsort()]
        family = [member for member in ranked if lineage.untuned[member] == first]
        continued = [m for m in family if lineage.attempts[m].move is Move.CONTINUE]
        spared = {family[0], max([family[0], *continued])}
        spared |= {first, *family[:2], lineage.best.id} if lineage.is_chosen else set()
        spared |= {*front(lineage, family, ties=False)} if lineage.points else set()
        if not (surplus := [member for member in family if member not in spared]):
            yield from self._usual.evict(archive)
        for member in surplus:
            yield Eviction(member, f"a near copy of {family[0]}, which is no worse")
