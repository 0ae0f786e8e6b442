"""Finds the files that a variant has left in $DGM_KEEP, for an export or a check."""

from __future__ import annotations

from typing import NamedTuple

from archive.ledger import Ledger
from archive.records import Result, Score, Trial
from archive.state import SearchState
from dgm.engine.keeping import best_of


class Kept(NamedTuple):
    """Names a folder that a variant left. With a single score, `trial` is the one that left it."""

    variant: int
    folder: str
    trial: Trial | None = None

    @property
    def score(self) -> Score | None:
        outcome = self.trial and self.trial.outcome
        return outcome.score if isinstance(outcome, Result) else None


def kept_by(ledger: Ledger, state: SearchState, variant: int) -> Kept | None:
    """Return what a variant's best trial left, or else what its children would inherit.

    That trial may be a later one than the children's, such as one of the final test.
    """
    lineage, tree = state.lineage, state.lineage.attempts[variant].tree
    if not tree or (variant := lineage.first_with(tree) or 0) not in lineage.scored:
        return None
    own = (trial for trial in _single_trials(ledger, state) if trial.tree == tree)
    if trial := best_of(own, lineage.direction):
        return Kept(variant, trial.kept, trial)
    folder = lineage.kept.get(variant, ledger.content.get(tree).inherited)
    return Kept(variant, folder) if folder else None


def best_kept(ledger: Ledger, state: SearchState) -> Kept | None:
    """Return what the run's best single trial left. Under noise it need not be the winner's."""
    trial = best_of(_single_trials(ledger, state), state.lineage.direction)
    return Kept(state.lineage.first_with(trial.tree) or 0, trial.kept, trial) if trial else None


def _single_trials(ledger: Ledger, state: SearchState) -> list[Trial]:
    """Return the trials of scored variants, by the present scorer, that left files."""
    lineage = state.lineage
    return [
        trial
        for trial in ledger.keeping_trials()
        if not trial.task and lineage.first_with(trial.tree) in lineage.scored
        if state.scorer in (None, trial.scorer)
    ]
