"""Where a problem's jobs are done, and which mutator its settings call for."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event

from archive.records import Failure
from archive.tree import Tree
from dgm.engine.jobs import Child, MutationJob, Mutator, ScorerFacts, TrialJob, Verdict
from dgm.errors import InputError
from dgm.evaluation.advice import withheld_variables
from dgm.execution.workers import Parts
from dgm.models.models import Models
from dgm.mutators.function import FunctionMutator, Mutate
from dgm.problems.problem import Problem
from dgm.settings import plugins
from dgm.settings.mutators import AgentOrModel

_NO_MUTATOR = (
    "nothing says how to make a child; pass `-a COMMAND`, `--preset claude` or "
    "`--model NAME`, or add `mutator:` to problem.yaml or `## Agent` to improve.md"
)

log = logging.getLogger("dgm")


class ProblemRunner(ABC):
    """It does them here or on a cluster. They end when `cancel` is set."""

    def __init__(self, problem: Problem, models: Models, cancel: Event) -> None:
        self.problem, self.models, self.cancel = problem, models, cancel
        self.version = problem.scorer.version()
        if advice := withheld_variables(problem):
            log.warning("%s", advice.text)

    @property
    @abstractmethod
    def sandbox_name(self) -> str: ...

    @abstractmethod
    def evaluate(self, job: TrialJob) -> Verdict: ...

    @abstractmethod
    def admit(self, job: TrialJob) -> Failure | None:
        """The gate alone, as far as the smoke test."""

    @abstractmethod
    def task_ids(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those of the scorer's tasks, and of its held-out ones."""

    @abstractmethod
    def _improver(self, command: str, seed: Tree) -> Mutator: ...

    @abstractmethod
    def _agent(self, command: str) -> Mutator: ...

    def parts(self, mutator: Mutator | None) -> Parts:
        problem = self.problem
        tasks, held_out = self.task_ids() if self.problem.scorer.has_tasks else ((), ())
        encoder, meter = self.models.encoder(), self.models.meter
        self.models.check_budget(trials_may_cost=bool(tasks))
        holdout = held_out or ("",) * problem.scorer.has_holdout
        scorer = ScorerFacts(
            self.version.fingerprint, self.version.files, tasks, holdout, problem.may_be_noisy
        )
        return Parts(mutator, self, scorer, self.sandbox_name, self.cancel, meter, encoder)

    def mutator(self, seed: Tree, function: Mutate | None = None, only: str = "") -> Mutator:
        """`only` names the one entry of a mix that is needed."""
        chosen = self.problem.settings.mutator
        if function or chosen.plugin:
            return FunctionMutator(function or plugins.resolve(str(chosen.plugin), "mutator"))
        if chosen.self_:
            return self._improver(chosen.self_, seed)
        if chosen.mix:
            wanted = [option for option in chosen.mix if only in ("", option.label)]
            return ByName({option.label: self._agent_or_model(option) for option in wanted})
        if chosen.kind:
            return self._agent_or_model(chosen)
        if self.problem.settings.stop.attempts == 0:
            return _Missing()
        raise InputError(_NO_MUTATOR)

    def _agent_or_model(self, chosen: AgentOrModel) -> Mutator:
        if chosen.agent:
            return self._agent(chosen.agent)
        from dgm.mutators.model import ModelMutator  # Its libraries are slow to load.

        return ModelMutator(self.models.get(chosen), self.problem, self.admit)


@dataclass(frozen=True)
class ByName:
    mutators: Mapping[str, Mutator]

    def mutate(self, job: MutationJob) -> Child:
        return self.mutators[job.mutator].mutate(job)


class _Missing:
    """A run that only scores needs no mutator, unless its budget is raised."""

    def mutate(self, job: MutationJob) -> Child:
        raise InputError(_NO_MUTATOR)
