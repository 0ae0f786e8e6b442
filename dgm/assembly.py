"""Puts together the parts that run a problem: its sandbox, models, judge and mutator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event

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
from dgm.sandboxing import choose_sandbox, host_for, policy_for
from dgm.scoring.judge import Check, SandboxedJudge
from dgm.settings import MixedIn, MutatorSettings
from dgm.workspaces.boxes import Boxes
from viability.faults import MachineFault
from viability.host import Host
from viability.sandbox import Sandbox
from viability.scratch import scratch_space


@dataclass(frozen=True)
class Assembly:
    """A problem with a sandbox and its models at hand."""

    problem: Problem
    boxes: Boxes
    models: Roster

    def judge(self) -> SandboxedJudge:
        settings = self.problem.settings
        own, checks = settings.mutator.self_, list[Check]()
        if own and settings.gate.reproduce and not settings.mutator.frozen:
            checks.append(SelfRewrite(own, self.problem, self.boxes, None).check_fertility)
        if settings.gate.critic:
            checks.append(Critic(self.models.auxiliary("gate.critic"), settings).review)
        return SandboxedJudge(self.problem, self.boxes, checks)

    def mutator(self, seed: Tree, function: Mutate | None = None) -> Mutator:
        chosen = self.problem.settings.mutator
        if function or chosen.plugin:
            return FunctionMutator(function or plugins.resolve(str(chosen.plugin), "mutator"))
        if chosen.self_:
            frozen = seed if chosen.frozen else None
            return SelfRewrite(chosen.self_, self.problem, self.boxes, frozen)
        if chosen.mix:
            return ByName({option.label: self._agent_or_model(option) for option in chosen.mix})
        if chosen.kind:
            return self._agent_or_model(chosen)
        raise InputError(
            "nothing says how to make a child; pass `-a COMMAND`, `--preset claude` or "
            "`--model NAME`, or add `mutator:` to problem.yaml or `## Agent` to improve.md"
        )

    def _agent_or_model(self, chosen: MutatorSettings | MixedIn) -> Mutator:
        """Each is imported here, since its libraries are slow to load."""
        problem, boxes = self.problem, self.boxes
        if command := chosen.command or (chosen.preset and preset_command(chosen.preset)):
            from dgm.mutators.agent import Agent

            return Agent(command, problem, self.host, boxes.scratch, boxes.cancel)
        from dgm.mutators.model import ModelMutator

        return ModelMutator(self.models.get(chosen), problem, boxes)

    @cached_property
    def host(self) -> Host:
        return host_for(self.problem, self.boxes.policy, self.boxes.scratch)


@dataclass(frozen=True)
class ByName:
    mutators: Mapping[str, Mutator]

    def mutate(self, job: MutationJob) -> Child:
        return self.mutators[job.mutator].mutate(job)


@contextmanager
def assemble(
    problem: Problem, run: Path | None = None, sandbox: Sandbox | None = None
) -> Iterator[Assembly]:
    """`run` is the folder to keep out of sight, and `sandbox` wins over the settings."""
    policy, cancel = policy_for(problem, run), Event()
    models = Roster(problem, cancel)
    try:
        with scratch_space() as scratch, models.gateway(scratch) as gateway:
            policy = replace(policy, service=gateway.service if gateway else None)
            chosen = choose_sandbox(problem, policy, sandbox)
            boxes = Boxes(chosen, policy, scratch, cancel, gateway, problem.importable)
            yield Assembly(problem, boxes, models)
    except (MachineFault, OverBudget) as fault:
        raise RunError(str(fault)) from fault
