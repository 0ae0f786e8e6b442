"""Puts together the parts that run a problem: its sandbox, judge and mutator."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from archive.tree import Tree
from dgm import plugins
from dgm.engine.folder import HOME, holds_run, is_run
from dgm.engine.jobs import Mutator
from dgm.errors import InputError, RunError
from dgm.examples import EXAMPLES
from dgm.in_process import FunctionMutator, Mutate
from dgm.mutators.self_rewrite import SelfRewrite
from dgm.problems.problem import Problem
from dgm.scoring.judge import Check, SandboxedJudge
from dgm.workspaces.boxes import Boxes
from viability.faults import MachineFault, Unavailable
from viability.host import Confinement, Host, best_confinement
from viability.limits import Limits
from viability.sandbox import Policy, Sandbox
from viability.sandboxes import SANDBOXES, first_available
from viability.sandboxes.confine import landlock_version
from viability.sandboxes.process import UnconfinedProcess
from viability.scratch import scratch_space

log = logging.getLogger("dgm")


@dataclass(frozen=True)
class Assembly:
    """A problem with a sandbox at hand."""

    problem: Problem
    boxes: Boxes

    def judge(self) -> SandboxedJudge:
        settings = self.problem.settings
        checks: list[Check] = []
        if (
            (own := settings.mutator.self_)
            and settings.gate.reproduce
            and not settings.mutator.frozen
        ):
            checks.append(SelfRewrite(own, self.problem, self.boxes, None).check_fertility)
        return SandboxedJudge(self.problem, self.boxes, checks)

    def mutator(self, seed: Tree, function: Mutate | None = None) -> Mutator:
        chosen = self.problem.settings.mutator
        if function or chosen.plugin:
            return FunctionMutator(function or plugins.resolve(str(chosen.plugin), "mutator"))
        if chosen.self_:
            frozen = seed if chosen.frozen else None
            return SelfRewrite(chosen.self_, self.problem, self.boxes, frozen)
        if chosen.command:
            from dgm.mutators.agent import Agent  # Its git library is slow to import.

            boxes = self.boxes
            return Agent(chosen.command, self.problem, self._host(), boxes.scratch, boxes.cancel)
        raise InputError(
            "nothing says how to make a child; pass an agent with `-a COMMAND`, "
            "or add a `mutator:` section to problem.yaml"
        )

    def _host(self) -> Host:
        wanted = self.problem.settings.mutator.confine
        confinement = best_confinement() if wanted else Confinement.NONE
        if confinement is Confinement.NONE:
            why = (
                "this machine has no bubblewrap or Landlock" if wanted else "mutator.confine is off"
            )
            log.warning("The agent can read the scorer and change the problem, since %s.", why)
        elif confinement is Confinement.LANDLOCK:
            log.warning(
                "Landlock hides the scorer from the agent, which therefore cannot make new files "
                "directly in the folders above the problem or the run. If it must, install "
                "bubblewrap, or set mutator.confine to false."
            )
        hidden, others = self.boxes.policy.hidden, self.boxes.scratch.of_all_runs
        return Host(confinement, hidden, [self.problem.folder], others)


@contextmanager
def assemble(
    problem: Problem, run: Path | None = None, sandbox: Sandbox | None = None
) -> Iterator[Assembly]:
    """`run` is the folder to keep out of sight, and `sandbox` wins over the settings."""
    policy = _policy(problem, run)
    try:
        chosen = _choose(problem, policy, sandbox)
        with scratch_space() as scratch:
            yield Assembly(problem, Boxes(chosen, policy, scratch, Event()))
    except MachineFault as fault:
        raise RunError(str(fault)) from fault


def _choose(problem: Problem, policy: Policy, given: Sandbox | None) -> Sandbox:
    name = problem.settings.sandbox.backend
    try:
        if given is None and name == "auto":
            return _automatic(problem, policy)
        if given is None and name == "process" and not landlock_version():
            return _unconfined(policy)
        sandbox: Sandbox = given or plugins.load(name, "sandbox", SANDBOXES)
        if policy.image and sandbox.name in ("bwrap", "process"):
            raise InputError(f"sandbox.image needs the docker sandbox, and not {name}")
        sandbox.check(policy)
    except Unavailable as reason:
        raise InputError(f"cannot use the sandbox {name}: {reason}. See `dgm doctor`.") from None
    log.info("Sandbox: %s.", sandbox.name)
    return sandbox


def _automatic(problem: Problem, policy: Policy) -> Sandbox:
    try:
        sandbox, passed_over = first_available(policy)
    except Unavailable as reason:
        if policy.image or landlock_version():
            raise
        if problem.folder in EXAMPLES.values() and problem.settings.mutator.is_offline:
            return _unconfined(policy)
        raise Unavailable(
            f"{reason}. To run variants with no isolation at all, pass --sandbox process"
        ) from None
    reasons = "; ".join(f"not {name}: {why}" for name, why in passed_over.items())
    log.info("Sandbox: %s%s.", sandbox.name, f" ({reasons})" if reasons else "")
    return sandbox


def _unconfined(policy: Policy) -> Sandbox:
    sandbox = UnconfinedProcess()
    sandbox.check(policy)
    log.warning("Sandbox: none. Nothing here can confine a process, so variants run as you do.")
    return sandbox


def _policy(problem: Problem, run: Path | None) -> Policy:
    chosen = problem.settings.sandbox
    mounts = tuple(_existing(problem, path, "sandbox.mounts") for path in chosen.mounts)
    image, python = chosen.image, chosen.python
    if image and (problem.folder / image).is_file():
        image = str(problem.folder / image)
    if python and not image:
        found = None if "/" in python else shutil.which(python)
        python = str(_existing(problem, found or python, "sandbox.python"))
    return Policy(
        workdir=problem.folder,
        python=python,
        image=image,
        shared=mounts,
        hidden=tuple(dict.fromkeys(path.resolve() for path in _hidden(problem, run))),
        env=dict(map(_variable, chosen.env)),
        network=chosen.network,
        gpus=chosen.gpus,
        limits=Limits(chosen.memory, chosen.processes, chosen.disk, chosen.output),
    )


def _existing(problem: Problem, path: str, setting: str) -> Path:
    """Links are left alone: a virtual environment's interpreter is one."""
    found = Path(os.path.normpath(problem.folder / os.path.expanduser(path)))
    if not found.exists():
        raise InputError(f"{setting}: {found} does not exist")
    return found


def _variable(entry: str) -> tuple[str, str]:
    name, assigns, value = entry.partition("=")
    if not assigns and name not in os.environ:
        raise InputError(f"sandbox.env: {name} is not set; export it, or write {name}=VALUE")
    return name, value if assigns else os.environ[name]


def _hidden(problem: Problem, run: Path | None) -> Iterator[Path]:
    """The scorer, the repositories whose history may hold it, and runs, whose logs quote it."""
    yield from problem.secrets
    yield from filter(Path.is_dir, (problem.folder / HOME, problem.folder / ".derby", Path(HOME)))
    yield from filter(holds_run, problem.folder.iterdir())
    if run:
        yield run
        yield from filter(is_run, run.resolve().parent.glob("*"))
    for folder in {path for secret in problem.secrets for path in secret.parents}:
        if (folder / ".git").is_dir():
            yield folder / ".git"
        elif (folder / ".git").is_file():
            git = folder / (folder / ".git").read_text().removeprefix("gitdir:").strip()
            yield git.parent.parent if git.parent.name == "worktrees" else git
