"""The mutator that changes only numbers, or continues a variant with no edit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from archive.records import Move
from dgm.engine.jobs import Child, MutationJob, Mutator
from dgm.mutators.children import description


@dataclass(frozen=True)
class WithTuner:
    """Does the jobs of tuning, and hands every other job to the run's own mutator."""

    mutator: Mutator | None

    def mutate(self, job: MutationJob) -> Child:
        if not (experiments := job.tuning):
            assert self.mutator, "a run with no mutator only tunes"
            return self.mutator.mutate(job)
        if experiments.move is Move.CONTINUE:
            return Child(job.parent, "Go on from the kept files, with no edit")
        from dgm.tuning.proposing import propose  # Optuna is slow to import.

        numbers, values = experiments.numbers, propose(experiments, np.random.default_rng(job.seed))
        title = f"Tune {numbers.described(experiments.current, values)}".strip()
        return Child(numbers.with_values(values), description(title, "").title)
