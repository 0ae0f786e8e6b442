"""What the seed's first trials say of the problem: whether it works, and whether it is noisy."""

from __future__ import annotations

from archive.records import Failure, Purpose, Trial
from archive.tree import Tree
from dgm.engine.steps import Step
from dgm.engine.trials import Trials, explain_seed, pooled, trial_job
from dgm.errors import InputError
from dgm.settings.schema import Settings

LOOKS_FOR_NOISE = 3


def check_seed(trials: Trials, found: list[Trial] | Failure) -> None:
    """A seed that fails the gate, or every one of its first trials, is the user's to fix."""
    if isinstance(found, Failure):
        tree = trials.ledger.seed().hash
        saved = [*trials.ledger.trials(tree, Purpose.GATE), *trials.ledger.trials(tree)]
        raise InputError(explain_seed(found, saved[-1].log if saved else ""))
    failures = [trial.outcome for trial in found if isinstance(trial.outcome, Failure)]
    if len(failures) == len(found) and (len(found) > 1 or len(trials.scorer.tasks) < 2):
        raise InputError(explain_seed(failures[-1], found[-1].log))


def with_noise_found(trials: Trials, seed: Tree) -> Step[Settings]:
    """The settings, marked as noisy if the seed's score varies. The run keeps that for good."""
    settings, scores = trials.settings, set()
    for repeat in range(LOOKS_FOR_NOISE):
        found = yield from trials.run([trial_job(settings, 0, seed, seed, repeat=repeat)])
        check_seed(trials, found)
        scores.add(pooled(found))
        if len(scores) > 1:
            settings = settings.override({"score.noisy": True})
            trials.ledger.add_notes({"noise_found": True, "settings": settings.to_json()})
            break
    return settings
