"""Puts together what does a problem's jobs, with the mutator that its settings call for."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any

from archive.records import Failure
from archive.tree import Tree
from dgm.engine.jobs import Child, MutationJob, Mutator, ScorerFacts, TrialJob, Verdict
from dgm.errors import InputError
from dgm.evaluation.advice import withheld_variables
from dgm.execution.workers import Parts
from dgm.models.model import Model
from dgm.models.models import Models
from dgm.mutators import protocol
from dgm.mutators.masking import MaskedMutator
from dgm.mutators.plugins import FunctionMutator, Mutate, OwnMutator
from dgm.mutators.shell import Shells
from dgm.problems.problem import Problem
from dgm.problems.scorer import TaskIds
from dgm.settings import plugins
from dgm.settings.mutators import AgentOrModel, CodingTool
from dgm.text import printable

_NO_MUTATOR = (
    "nothing says how to make a child; pass `-a COMMAND`, `--preset claude` or "
    "`--model NAME`, or add `mutator:` to problem.yaml or `## Agent` to improve.md. "
    "To change only numbers, pass `--tune N`"
)

log = logging.getLogger("dgm")


class ProblemRunner(ABC):
    """Does a problem's jobs, on this machine or on a cluster. Setting `cancel` ends them."""

    def __init__(self, problem: Problem, models: Models, cancel: Event) -> None:
        self.problem, self.models, self.cancel = problem, models, cancel
        self.version = problem.scorer.version()
        if advice := withheld_variables(problem):
            log.warning("%s", advice)
        if keys := list(problem.key_files):
            names = ", ".join(keys[:5]) + f" and {len(keys) - 5} more" * (len(keys) > 5)
            log.info(
                "No mutator sees these, and no run stores them, as they may hold secrets: %s.",
                printable(names),
            )

    @property
    @abstractmethod
    def sandbox_name(self) -> str: ...

    @abstractmethod
    def evaluate(self, job: TrialJob) -> Verdict: ...

    @abstractmethod
    def admit(self, job: TrialJob) -> Failure | None:
        """Run the gate as far as the smoke test, without the scorer."""

    @abstractmethod
    def task_ids(self) -> TaskIds:
        """List the ids of the scorer's tasks, and those of its held-out tasks."""

    @abstractmethod
    def _improver(self, command: str, seed: Tree) -> Mutator: ...

    @abstractmethod
    def _agent(self, command: str | CodingTool) -> Mutator: ...

    def facts(self) -> ScorerFacts:
        scorer, version = self.problem.scorer, self.version
        tasks, held_out, marks, teaching = self.task_ids() if scorer.has_tasks else TaskIds()
        holdout = held_out or ("",) * scorer.has_holdout
        return ScorerFacts(version.fingerprint, version.files, tasks, holdout, marks, teaching)

    def parts(self, mutator: Mutator | None) -> Parts:
        scorer, encoder, meter = self.facts(), self.models.encoder(), self.models.meter
        self.models.check_budget(trials_may_cost=bool(scorer.tasks))
        return Parts(mutator, self, scorer, self.sandbox_name, self.cancel, meter, encoder)

    def mutator(
        self, seed: Tree, own: Mutate | protocol.Mutator | None = None, only: str = ""
    ) -> Mutator:
        """Make the mutator that the settings name, unless the user passed their `own`.

        `only` names the one entry of a mix that is needed.
        """
        return MaskedMutator(self._mutator(seed, own, only), self.problem.mask)

    def _mutator(self, seed: Tree, own: Mutate | protocol.Mutator | None, only: str) -> Mutator:
        chosen = self.problem.settings.mutator
        if own or chosen.plugin:
            return self._own(own or plugins.resolve(str(chosen.plugin), "mutator"))
        if chosen.outside:
            raise InputError(
                "an agent outside dgm makes this run's children; go on with `dgm ask`, or name "
                "another mutator and pass --accept-changes"
            )
        if chosen.self_:
            return self._improver(chosen.self_, seed)
        if chosen.mix:
            wanted = [option for option in chosen.mix if only in ("", option.label)]
            return ByName({option.label: self._agent_or_model(option) for option in wanted})
        if chosen.kind:
            return self._agent_or_model(chosen)
        if self.problem.settings.stop.attempts == 0 or self.problem.settings.stop.tune:
            return _Missing()
        raise InputError(_NO_MUTATOR)

    def _agent_or_model(self, chosen: AgentOrModel) -> Mutator:
        if chosen.agent:
            return self._agent(chosen.agent)
        return self._model(self.models.get(chosen))

    def _model(self, model: Model, shells: Shells | None = None) -> Mutator:
        from dgm.mutators.model import ModelMutator  # Its libraries are slow to load.
        from dgm.mutators.tool_use import ToolUse

        return self._briefed(ModelMutator(ToolUse(model, shells) if shells else None), model)

    def _own(self, own: Any) -> Mutator:
        """Wrap a user's function, or their object or class with a method `mutate`."""
        chosen = self.problem.settings.mutator
        if isinstance(own, type) and hasattr(own, "mutate"):
            own = own()
        elif callable(own):
            if chosen.model:
                log.info("A function makes the children, and %s does not.", chosen.model)
            return FunctionMutator(own)
        if not callable(getattr(own, "mutate", None)):
            raise InputError(
                f"the mutator {chosen.plugin} is no function, and has no method `mutate(request)`"
            )
        return self._briefed(OwnMutator(own), self.models.get(chosen) if chosen.model else None)

    def _briefed(self, mutator: protocol.Mutator, model: Model | None = None) -> Mutator:
        return protocol.Briefed(mutator, self.problem, self.admit, model)


@dataclass(frozen=True)
class ByName:
    """Hands each job to the entry of `mutator.mix` whose turn it is."""

    mutators: Mapping[str, Mutator]

    def mutate(self, job: MutationJob) -> Child:
        return self.mutators[job.mutator].mutate(job)


class _Missing:
    """A run that only scores or tunes needs no mutator, unless its budget is raised."""

    def mutate(self, job: MutationJob) -> Child:
        raise InputError(_NO_MUTATOR)
