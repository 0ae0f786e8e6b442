"""Implements `start_from`, which begins a run with more seeds or with earlier runs' archives."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from archive.ledger import Ledger
from archive.notes import Carried, Inheritance, ScorerRecord, Setup
from archive.records import Origin, Purpose
from archive.tree import Tree
from dgm import folders
from dgm.engine.steering import Offer, Steering
from dgm.problems.problem import Problem, scope_of
from dgm.results.history import History, score_columns
from dgm.results.run import Run, history_of, open_run
from dgm.runs.freshness import bred_on
from dgm.runs.reuse import Reuse
from dgm.runs.variants import Given, read_variant
from dgm.settings.schema import Settings
from dgm.text import counted, one_line

Start = Run | Given
Starts = Start | Iterable[Start]

log = logging.getLogger("dgm")


def carry(starts: Starts, settings: Settings, problem: Problem | None, ledger: Ledger) -> None:
    """Write the variants to start from into a new ledger, which already has its seed."""
    carrier = _Carrier(ledger, settings, problem)
    for start in [starts] if isinstance(starts, Run | Mapping | str | os.PathLike) else starts:
        if isinstance(start, str | os.PathLike) and _is_run(Path(start)):
            start = open_run(start)
        if isinstance(start, Run):
            carrier.run(history_of(start))
        else:
            carrier.seed(start)
    carrier.finish()


def _is_run(folder: Path) -> bool:
    """Say whether a folder is a run. A comparison counts too, so that it is refused as one."""
    return folders.is_run(folder) or folders.is_comparison(folder)


class _Carrier:
    def __init__(self, ledger: Ledger, settings: Settings, problem: Problem | None) -> None:
        self._ledger, self._settings, self._problem = ledger, settings, problem
        self._seed, self._scope = ledger.seed(), problem.scope if problem else scope_of(settings)
        self._offered, self._reused = {self._seed.hash}, Counter[str]()
        self._names: list[str] = []
        self._carried: list[Carried] = []
        self._bred_on, self._tested_on, self._final_tests = set[str](), set[str](), 0

    def seed(self, given: Given) -> None:
        tree, name = read_variant(given, self._seed, self._settings, self._problem)
        if tree.hash in self._offered:
            log.warning("The seed from %s is the same as another.", name)
        self._offer(tree, Origin.SEED, f"seed from {name}")
        self._names.append(name)

    def run(self, old: History) -> None:
        name = one_line(str(old.folder or "a run in memory"), 1000)
        reuse, best = Reuse(old, self._ledger, self._settings, self._problem), old.best()
        for id_ in _members(old):
            tree = self._rebased(old.tree(id_))
            if inherited := old.ledger.content.get(str(old.attempt(id_).tree)).inherited:
                self._ledger.add_kept(old.ledger.content.kept(inherited))
                tree = tree.inheriting(inherited)
            if tree.hash == old.attempt(id_).tree and tree.hash not in self._reused:
                self._reuse(reuse, old, id_, tree)
            self._offer(tree, Origin.CARRIED, f"attempt {id_} of {Path(name).name}")
            self._carried.append(
                Carried(tree.hash, name, id_, id_ == best, *score_columns(old.estimate(id_)))
            )
        self._names.append(name)
        self._bred_on |= bred_on(old.ledger)
        self._tested_on |= {*old.ledger.read(ScorerRecord).holdout_tasks}
        if test := old.final_test:
            self._final_tests += test.earlier + bool(test.winner)
        if reuse.is_noisy and not reuse.obstacle:
            self._ledger.write(Setup(settings=self._settings.as_noisy().to_json()))
        if reuse.obstacle:
            log.info("No trial of %s is used again, since %s.", name, reuse.obstacle)

    def finish(self) -> None:
        names, carried = tuple(self._names), tuple(self._carried)
        self._ledger.write(
            Inheritance(
                started_from=names,
                carried=carried,
                reused=+self._reused,
                bred_on=tuple(sorted(self._bred_on)),
                final_tests=self._final_tests,
                tested_on=tuple(sorted(self._tested_on)),
            )
        )
        variants, trials = len(self._offered) - 1, self._reused.total()
        paid = f", and {counted(trials, 'trial')} paid for already" if trials else ""
        log.info("Starting with %s beside the seed%s.", counted(variants, "variant"), paid)

    def _reuse(self, reuse: Reuse, old: History, id_: int, tree: Tree) -> None:
        for trial in reuse.trials(id_):
            self._ledger.add_trial(
                trial, old.ledger.content.kept(trial.kept) if trial.kept else None
            )
            self._reused[tree.hash] += trial.purpose is Purpose.SEARCH

    def _rebased(self, tree: Tree) -> Tree:
        """Return a variant whose immutable files are as the problem has them now."""
        change = self._seed.diff(tree)
        return self._seed.apply(
            {p: file for p, file in change.items() if self._scope.is_mutable(p)}
        )

    def _offer(self, tree: Tree, origin: Origin, title: str) -> None:
        if tree.hash not in self._offered:
            self._offered.add(tree.hash)
            offer = Offer(origin=origin, tree=tree.hash, title=title, parent=0)
            self._ledger.write(Steering(steering=offer), tree=tree)


def _members(old: History) -> Iterator[int]:
    """List a run's seed, its winner and its archive, best first in case the budget is short."""
    ranked = sorted(old.archive.members, key=lambda m: old.lineage.direction.key(m.score))
    return iter(dict.fromkeys([0, old.best(), *(member.id for member in reversed(ranked))]))
