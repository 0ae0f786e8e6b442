"""The three steps: score the winner without each edit, drop what is spare, and check the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from dgm.engine.seeds import derive_rng
from dgm.errors import InputError
from dgm.results.ablation.findings import Difference, EditFinding, Finding, Findings, Smallest
from dgm.runs.ablation.contrasts import Contrasts, Scores, failure_of
from dgm.runs.ablation.edits import Edits
from dgm.runs.ablation.measuring import Block, Measurer

TO_SCREEN, TO_CHECK = 0.55, 0.25
"""Shares of the budget where scores are estimates. What is left goes to dropping edits."""
TO_SCREEN_EXACTLY = 0.75
"""The share where scores are exact, if the budget is too short for every edit."""
KEEP_OF_AN_ESTIMATE = 0.8
"""No number of noisy trials could show that all of a gain is kept."""


class Procedure:
    """`tasks` are those of the search. No held-out one comes here."""

    def __init__(
        self,
        edits: Edits,
        measurer: Measurer,
        tasks: Sequence[str],
        budget: int,
        keep: float | None,
    ) -> None:
        self._edits, self._measurer, self._budget = edits, measurer, budget
        self._score, self._all = measurer.settings.score, frozenset(range(len(edits.all)))
        order = derive_rng(measurer.settings.search.seed, "ablation").permutation(len(tasks) or 1)
        self._tasks = [(tasks or [""])[at] for at in order]
        self._blocks, self._fresh = self._design()
        self._is_exact = not self._fresh
        self._keep = keep or (1.0 if self._is_exact else KEEP_OF_AN_ESTIMATE)
        self._is_complete = True

    def run(self) -> Findings:
        self._measurer.check_scorer()
        base, without = self._screen()
        effects = {
            index: _negated(base.lead(scores, among=len(without)))
            for index, scores in without.items()
            if not failure_of(scores)
        }
        gain = base.gain(base.winner)
        is_gain = not gain or gain.mean > 0
        smallest = self._checked(self._shrink(base, without) if is_gain else self._all, base)
        return Findings(
            winner=self._measurer.history.best(),
            metric=self._score.name,
            exact=self._is_exact,
            keep=self._keep,
            budget=self._budget,
            trials=self._measurer.used,
            cost=self._measurer.cost or None,
            gain=gain,
            edits=tuple(
                self._finding(index, without.get(index), effects.get(index), smallest)
                for index in sorted(self._all)
            ),
            smallest=smallest,
        )

    def _design(self) -> tuple[list[Block], list[Block]]:
        """The blocks that all variants meet, and unless they are exact, some for the check."""
        tasks, variants = self._tasks, len(self._all) + 2
        pairs = max(self._score.repeats, int(self._budget * TO_SCREEN) // variants)
        checks = max(self._score.repeats, int(self._budget * TO_CHECK) // 3)
        if self._score.noisy:
            return _rounds(tasks, count(), pairs), _rounds(tasks[::-1], count(-1, -1), checks)
        every = [Block(task, 0) for task in tasks]
        ends = self._measurer.price([self._edits.winner, self._edits.seed], every)
        fits = ends + (len(self._all) + 1) * len(every) < self._budget
        if fits or len(every) < pairs + self._score.repeats:
            return every, []
        return every[:pairs], every[pairs : pairs + checks]

    def _screen(self) -> tuple[Contrasts, dict[int, Scores]]:
        """The largest edits go first, since the budget may not reach all."""
        edits, price = self._edits, self._measurer.price
        order = sorted(self._all, key=lambda index: -edits.all[index].size)
        trees = {index: edits.variant(self._all - {index}) for index in order}
        ends = [edits.winner, edits.seed]
        room = self._room - price(ends, self._blocks)
        prices = {index: price([tree], self._blocks) for index, tree in trees.items()}
        if (lack := min(prices.values()) - room) > 0:
            raise InputError(
                f"{self._budget} trials are too few to try one edit; give {self._budget + lack} "
                "at the very least"
            )
        if sum(prices.values()) > room:
            room = max(min(prices.values()), int(room * TO_SCREEN_EXACTLY))
        for index in order:
            if prices[index] <= room:
                room -= prices[index]
            else:
                del trees[index]
        winner, seed, *others = self._measurer.scores([*ends, *trees.values()], self._blocks)
        if failure := failure_of(winner):
            raise InputError(f"the winner now fails at {failure.stage}: {failure.reason}")
        base = Contrasts(winner, seed, self._score.direction, self._is_exact)
        return base, dict(zip(trees, others, strict=True))

    def _shrink(self, base: Contrasts, without: dict[int, Scores]) -> frozenset[int]:
        """An edit that was needed may be spare once others have gone, so this goes round again.

        Where scores are estimates, one that seemed to help is not tried again, since in the end
        luck would let it go.
        """
        leads = {i: base.lead(s, self._keep).mean for i, s in without.items() if not failure_of(s)}
        spare = sorted((i for i in leads if leads[i] >= 0), key=leads.__getitem__, reverse=True)
        kept = self._drop(self._all, spare, base)
        doubtful = {i for i in without if self._is_exact or leads.get(i, 0) >= 0}
        before = None
        while kept != before:
            before = kept
            for group in self._groups(kept & doubtful):
                if group < kept and self._keeps_gain(kept - group, base):
                    kept -= group
        return kept

    def _drop(self, kept: frozenset[int], spare: list[int], base: Contrasts) -> frozenset[int]:
        """All at once, or else by halves, since two edits may each stand in for the other."""
        if not spare or self._keeps_gain(kept - set(spare), base):
            return kept - set(spare)
        if half := len(spare) // 2:
            return self._drop(self._drop(kept, spare[:half], base), spare[half:], base)
        return kept

    def _groups(self, indices: Iterable[int]) -> Iterator[frozenset[int]]:
        """Each edit, and then each attempt's together, since those may need one another."""
        attempts = {index: self._edits.all[index].attempt for index in sorted(indices)}
        yield from (frozenset([index]) for index in attempts)
        for attempt in dict.fromkeys(attempts.values()):
            yield frozenset(index for index in attempts if attempts[index] == attempt)

    def _keeps_gain(self, kept: frozenset[int], base: Contrasts) -> bool:
        tree = self._edits.variant(kept)
        if self._measurer.price([tree], self._blocks) > self._room:
            self._is_complete = False
            return False
        (scores,) = self._measurer.scores([tree], self._blocks)
        return bool(kept) and not failure_of(scores) and base.lead(scores, self._keep).mean >= 0

    def _checked(self, kept: frozenset[int], base: Contrasts) -> Smallest:
        """The trials that chose a variant flatter it, so it is judged by others."""
        edits, tree = self._edits, self._edits.variant(kept)
        if kept == self._all:
            return self._smallest(kept, base.gain(base.winner), None, None)
        if self._is_exact:
            (scores,) = self._measurer.scores([tree], self._blocks)
            return self._smallest(kept, base.gain(scores), base.lead(scores), True)
        fresh = self._more_fresh()
        winner, seed, scores = self._measurer.scores([edits.winner, edits.seed, tree], fresh)
        if failure_of(scores) or failure_of(winner):
            return self._smallest(self._all, base.gain(base.winner), None, False)
        check = Contrasts(winner, seed, self._score.direction, False)
        gain, margin = check.gain(scores), check.lead(scores, self._keep)
        if margin.high is not None and margin.high < 0:
            return self._smallest(self._all, base.gain(base.winner), None, False)
        is_shown = all(each.low is not None and each.low > 0 for each in (margin, gain or margin))
        return self._smallest(kept, gain, check.lead(scores), is_shown or None)

    def _more_fresh(self) -> list[Block]:
        """The check also gets what the first two steps left over."""
        pairs = (self._budget - self._measurer.used) // 3
        if self._score.noisy:
            return _rounds(self._tasks[::-1], count(-1, -1), pairs)
        return [Block(task, 0) for task in self._tasks[len(self._blocks) :][:pairs]]

    @property
    def _room(self) -> int:
        return self._budget - self._measurer.used - 3 * len(self._fresh)

    def _smallest(
        self,
        kept: frozenset[int],
        gain: Difference | None,
        against_winner: Difference | None,
        keeps_gain: bool | None,
    ) -> Smallest:
        return Smallest(
            tree=self._edits.variant(kept).hash,
            edits=tuple(index + 1 for index in sorted(kept)),
            gain=gain,
            against_winner=against_winner,
            keeps_gain=keeps_gain,
            complete=self._is_complete,
        )

    def _finding(
        self, index: int, scores: Scores | None, effect: Difference | None, smallest: Smallest
    ) -> EditFinding:
        edit, failure = self._edits.all[index], failure_of(scores) if scores else None
        return EditFinding(
            edit=index + 1,
            id=edit.attempt,
            path=edit.path,
            line=edit.line,
            finding=self._word(effect) if effect else "needed" if failure else "not tried",
            effect=effect.mean if effect else None,
            effect_low=effect.low if effect else None,
            effect_high=effect.high if effect else None,
            pairs=effect.pairs if effect else 0,
            kept=index + 1 in smallest.edits,
            reason=f"{failure.stage}: {failure.reason}" if failure else None,
            title=self._measurer.history.attempt(edit.attempt).title,
            diff=edit.diff,
        )

    def _word(self, effect: Difference) -> Finding:
        if effect.low is not None and effect.low > 0:
            return "helps"
        if effect.high is not None and effect.high < 0:
            return "hurts"
        return "no effect" if self._is_exact else "can't tell"


def _rounds(tasks: Sequence[str], repeats: Iterator[int], size: int) -> list[Block]:
    """Every task once before any twice."""
    blocks = (Block(task, repeat) for repeat in repeats for task in tasks)
    return [next(blocks) for _ in range(size)]


def _negated(lead: Difference) -> Difference:
    low, high = (None if bound is None else 0.0 - bound for bound in (lead.high, lead.low))
    return Difference(mean=0.0 - lead.mean, low=low, high=high, pairs=lead.pairs)
