"""Puts together the parts that run a problem: its sandbox, models, judge and mutator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event, Semaphore

from archive.tree import Tree
from dgm import plugins
from dgm.engine.jobs import Child, MutationJob, Mutator
from dgm.engine.meter import OverBudget
from dgm.errors import InputError, RunError
from dgm.in_process import FunctionMutator, Mutate
from dgm.models.critic import Critic
from dgm.models.roster import Roster
from dgm.mutators.presets import preset_command
from dgm.mutators.self_rewrite import SelfRewrite
from dgm.problems.problem import Problem
from dgm.sandboxing import choose_sandbox, hidden_paths, host_for, policy_for
from dgm.scoring.judge import Check, SandboxedJudge, VersionedJudge
from dgm.settings import MixedIn, MutatorSettings
from dgm.workspaces.boxes import Boxes
from dgm.workspaces.spares import Spares
from viability.faults import MachineFault
from viability.host import Host
from viability.sandbox import Sandbox
from viability.scratch import scratch_space


class Workshop(ABC):
    """Where a problem's jobs are done: here, or on a cluster. They end when `cancel` is set."""

    problem: Problem
    models: Roster
    cancel: Event

    @property
    @abstractmethod
    def sandbox_name(self) -> str: ...

    @abstractmethod
    def judge(self) -> VersionedJudge: ...

    @abstractmethod
    def _improver(self, command: str, seed: Tree) -> Mutator: ...

    @abstractmethod
    def _agent(self, command: str) -> Mutator: ...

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
        raise InputError(
            "nothing says how to make a child; pass `-a COMMAND`, `--preset claude` or "
            "`--model NAME`, or add `mutator:` to problem.yaml or `## Agent` to improve.md"
        )

    def _agent_or_model(self, chosen: MutatorSettings | MixedIn) -> Mutator:
        if command := chosen.command or (chosen.preset and preset_command(chosen.preset)):
            return self._agent(command)
        from dgm.mutators.model import ModelMutator  # Its libraries are slow to load.

        return ModelMutator(self.models.get(chosen), self.problem, self.judge().admit)


class Assembly(Workshop):
    """A problem with a sandbox and its models at hand."""

    def __init__(self, problem: Problem, boxes: Boxes, models: Roster) -> None:
        self.problem, self.boxes, self.models, self.cancel = problem, boxes, models, boxes.cancel

    @property
    def sandbox_name(self) -> str:
        return self.boxes.sandbox.name

    @cached_property
    def host(self) -> Host:
        return host_for(self.problem, self.boxes.policy, self.boxes.scratch)

    def judge(self) -> SandboxedJudge:
        return self._judge

    @cached_property
    def _judge(self) -> SandboxedJudge:
        settings = self.problem.settings
        own, checks = settings.mutator.self_, list[Check]()
        if own and settings.gate.reproduce and not settings.mutator.frozen:
            checks.append(SelfRewrite(own, self.problem, self.boxes, None).check_fertility)
        if settings.gate.critic:
            checks.append(Critic(self.models.auxiliary("gate.critic"), settings).review)
        return SandboxedJudge(self.problem, self.boxes, checks)

    def _improver(self, command: str, seed: Tree) -> Mutator:
        frozen = seed if self.problem.settings.mutator.frozen else None
        return SelfRewrite(command, self.problem, self.boxes, frozen)

    def _agent(self, command: str) -> Mutator:
        from dgm.mutators.agent import Agent  # Its git library is slow to load.

        return Agent(command, self.problem, self.host, self.boxes.scratch, self.cancel)


@dataclass(frozen=True)
class ByName:
    mutators: Mapping[str, Mutator]

    def mutate(self, job: MutationJob) -> Child:
        return self.mutators[job.mutator].mutate(job)


@contextmanager
def assemble(
    problem: Problem,
    run: Path | None = None,
    sandbox: Sandbox | None = None,
    hidden: tuple[Path, ...] = (),
) -> Iterator[Assembly]:
    """`run` and `hidden` are kept out of sight, and `sandbox` wins over the settings."""
    policy, cancel = policy_for(problem, hidden_paths(problem, run) + hidden), Event()
    models = Roster(problem, cancel)
    try:
        with scratch_space() as scratch, models.gateway(scratch) as gateway:
            service = gateway.service if gateway else None
            policy = replace(policy, service=service, store=scratch.make())
            chosen = choose_sandbox(problem, policy, sandbox)
            search = problem.settings.search
            shared = Spares(scratch), Semaphore(search.scorers or search.workers)
            boxes = Boxes(chosen, policy, scratch, cancel, *shared, gateway, problem.importable)
            yield Assembly(problem, boxes, models)
    except (MachineFault, OverBudget) as fault:
        raise RunError(str(fault)) from fault
