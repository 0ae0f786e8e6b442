"""Decides which of the files that trials leave in $DGM_KEEP are stored, and which are passed on.

A variant passes on what it inherited, as changed by its best trial of each task.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from archive.records import Attempt, Direction, Purpose, Result, Trial, Update
from archive.tree import Tree
from dgm.engine.trials import TrialRunner


def save_trial(runner: TrialRunner, trial: Trial, kept: Tree | None) -> Trial:
    """Store a trial, with the files that it left unless an earlier repeat did as well.

    So a hundred repeats store about five checkpoints. Nothing of a held-out trial is stored.
    """
    ledger, score = runner.ledger, runner.settings.score
    if kept and score.keep is not False and trial.purpose in (Purpose.SEARCH, Purpose.CONFIRM):
        is_counted = trial.purpose is Purpose.SEARCH and not trial.rival
        purposes = [Purpose.SEARCH] if is_counted else [Purpose.SEARCH, Purpose.CONFIRM]
        rivals = [
            other
            for purpose in purposes
            for other in ledger.trials(trial.tree, purpose, runner.state.scorer)
            if other.task == trial.task
            and not (is_counted and (other.rival or other.repeat > trial.repeat))
        ]
        if best_of([*rivals, trial], score.direction) is trial:
            trial = replace(trial, kept=kept.hash)
    ledger.add_trial(trial, kept if trial.kept else None)
    return trial


def best_of(trials: Iterable[Trial], direction: Direction) -> Trial | None:
    """Return the first of the trials with the best score, unless they all failed."""
    scored = [(direction.key(t.outcome.score), t) for t in trials if isinstance(t.outcome, Result)]
    return max(scored, key=lambda each: each[0])[1] if scored else None


def with_kept(runner: TrialRunner, update: Update, attempt: Attempt) -> Update:
    """Add to an update what its trials have changed in the folder that a variant passes on."""
    ledger, state = runner.ledger, runner.state
    variant, tree = attempt.id if attempt.original is None else attempt.original, attempt.tree
    if not (tree and (attempt.score or update.observations) and ledger.has_kept):
        return update
    new = {(seen.task, seen.repeat) for seen in update.observations if seen.attempt == variant}
    by_task: dict[str, list[Trial]] = {}
    for trial in ledger.trials(tree, scorer=state.scorer):
        if not trial.task:
            is_counted = not trial.rival
        else:
            is_counted = (trial.task, trial.repeat) in new
            is_counted |= state.evidence.has(variant, trial.task, trial.repeat)
        by_task.setdefault(trial.task, []).extend([trial] * is_counted)
    bests = (best_of(trials, state.lineage.direction) for trials in by_task.values())
    left = [t.kept for t in bests if t and t.kept and (not t.task or (t.task, t.repeat) in new)]
    if not left:
        return update
    inherited = ledger.content.get(tree).inherited
    merged = _overlaid(runner, inherited, state.lineage.kept.get(variant, inherited), left)
    return replace(update, kept={variant: "" if merged == Tree().hash else merged})


def _overlaid(runner: TrialRunner, inherited: str, so_far: str, left: list[str]) -> str:
    """Repeat in the folder `so_far` what each trial changed, as far as the limits allow."""
    if so_far == inherited and len(set(left)) == 1:
        return left[0]
    content, gate = runner.ledger.content, runner.settings.gate
    start, merged = content.kept(inherited), content.kept(so_far)
    for key in left:
        more = merged.apply(start.diff(content.kept(key)))
        files, size = more.extent
        merged = more if files <= gate.max_files and size <= gate.max_size else merged
    runner.ledger.add_kept(merged)
    return merged.hash
