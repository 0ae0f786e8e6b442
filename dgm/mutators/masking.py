"""Takes secrets out of what a mutator gives back, before anything else reads it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from archive.records import Failure
from archive.tree import Tree
from dgm.engine.jobs import Child, MutationJob, Mutator
from dgm.keys.mask import Mask, new_secret


@dataclass(frozen=True)
class MaskedMutator:
    """Masks what a mutator says. A child whose files gain a secret fails, and is not stored."""

    mutator: Mutator
    mask: Mask

    def mutate(self, job: MutationJob) -> Child:
        return masked_child(job.parent, self.mutator.mutate(job), self.mask)


def masked_child(parent: Tree, child: Child, mask: Mask) -> Child:
    if isinstance(outcome := child.outcome, Failure):
        outcome = Failure(outcome.stage, mask(outcome.reason))
    elif reason := new_secret(parent, outcome, mask):
        outcome = Failure("safety", mask(f"{reason}, so the child was not stored"))
    title, log, lesson = map(mask, (child.title, child.log, child.lesson))
    return replace(child, outcome=outcome, title=title, log=log, lesson=lesson)
