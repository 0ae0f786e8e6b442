"""A trusted Python function as the mutator."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from archive.records import Failure
from archive.tree import Files
from dgm.engine.jobs import Child, MutationJob

Mutate = Callable[[Files, np.random.Generator], Mapping[str, str]]


@dataclass(frozen=True)
class FunctionMutator:
    function: Mutate

    def mutate(self, job: MutationJob) -> Child:
        try:
            files = self.function(job.parent.texts(), np.random.default_rng(job.seed))
            return Child(job.parent.rewritten(files))
        except Exception as error:  # noqa: BLE001 - recorded as the attempt's failure
            return Child(Failure.of("mutate", error), log=traceback.format_exc())
