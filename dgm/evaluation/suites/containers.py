"""Tasks that have a Docker image of their own: getting it once, and working in it."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, cast

from archive.records import Failure, Purpose
from archive.tree import File, Tree
from dgm.evaluation.referee import MAX_OUTPUT
from dgm.evaluation.suites.task import AgentFailed, TaskTrial
from dgm.evaluation.variant_box import VariantBox
from dgm.problems.checkout import Unreadable
from dgm.problems.version import ScorerVersion
from dgm.text import one_line
from dgm.workspaces.boxes import Workspace
from dgm.workspaces.kept import KEEP, unkept
from viability.faults import MachineFault, Unavailable
from viability.running import Outcome

if TYPE_CHECKING:
    from docker import APIClient

    from viability.sandboxes.task_container import TaskBox

TAR_OVERHEAD = 2048
"""Each file adds at most about this many bytes to the archive in which Docker hands it over."""
REPORT_EVERY = 10.0
"""Seconds between lines of an image's progress."""

log = logging.getLogger("dgm")


@cache
def _engine(scratch: Path) -> APIClient:
    from viability.sandboxes import docker_engine  # The SDK is slow to import.

    api = docker_engine.connect()
    docker_engine.remove_abandoned(api, scratch.parent)
    return api


def engines_memory(variant: VariantBox) -> int:
    """Return all the memory that Docker has, for a benchmark that sets its tasks no limit."""
    from viability.sandboxes.docker_exec import daemon

    with daemon():
        return int(_engine(variant.boxes.scratch.path).info()["MemTotal"])


@dataclass(frozen=True)
class Image:
    """A Docker image that is pulled by `name`, or else built from the Dockerfile in `context`."""

    name: str | None = None
    context: Path | None = None
    build_seconds: float | None = None
    _getting: Lock = field(default_factory=Lock, compare=False)

    @property
    def obstacle(self) -> str | None:
        """Why the image cannot be built here, as far as its Dockerfile shows."""
        from viability.sandboxes import images

        file = self.context / "Dockerfile" if self.context and not self.name else None
        return images.obstacle_to(file) if file and file.is_file() else None

    def get(self, variant: VariantBox, task: str) -> str:
        """Pull or build the image if it is missing, and return its id. Raises Unavailable."""
        from viability.sandboxes import images

        api, due = _engine(variant.boxes.scratch.path), time.monotonic() + REPORT_EVERY

        def report(line: str) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + REPORT_EVERY
                log.info("  %s: %s", task, one_line(line, 100))

        with self._getting:
            if found := images.present(api, self._tag):
                return found
            log.info("%s the image of %s.", "Pulling" if self.name else "Building", task)
            if self.name or not self.context:
                return images.pull(api, self._tag, report)
            file = self.context / "Dockerfile"
            return images.build(api, file, self._tag, self.build_seconds, report)

    @cached_property
    def _tag(self) -> str:
        """A built image is named by its sources, so it is built again only when they change."""
        sources = {"context": self.context} if self.context else {}
        return self.name or f"dgm-task:{ScorerVersion(sources).fingerprint[:24]}"


@dataclass(frozen=True)
class Environment:
    """An image, and the limits that a task sets in place of the sandbox's."""

    image: Image
    network: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    cpus: float | None = None
    memory: int | None = None
    disk: int | None = None
    workdir: str | None = None


@dataclass(frozen=True)
class OpenContainer:
    """A running container of a task, whose files are in `folder`."""

    trial: TaskTrial
    workspace: Workspace
    box: TaskBox
    folder: str

    def shell(
        self,
        command: str,
        timeout: float,
        env: Mapping[str, str] | None = None,
        user: str = "",
    ) -> Outcome:
        """Run a command in the task's folder, without the agent's Python or its model."""
        argv = ["/bin/sh", "-c", f'mkdir -p "$0" && cd "$0" || exit\n{command}', self.folder]
        self.box.user = user
        return replace(self.workspace, env={}).run(argv, env or {}, timeout, output=MAX_OUTPUT)

    def run_agent(
        self, timeout: float | None = None, user: str = "", reads_bashrc: bool = False
    ) -> Outcome:
        self.box.user = user
        argv = self.box.admit_guest(str(self.trial.settings.suite.agent), reads_bashrc)
        keep, variant = f"{self.box.workdir}/{KEEP}", self.trial.variant
        workspace = replace(self.workspace, env={**self.workspace.env, "DGM_KEEP": keep})
        outcome = self.trial.run_agent(workspace, argv, self.folder, timeout)
        if variant.job.purpose is not Purpose.HOLDOUT:  # The tests have not been put in yet.
            variant.kept.take(self._kept_in(keep))
        return outcome

    def _kept_in(self, folder: str) -> Tree | Failure:
        scope = self.trial.variant.problem.scope
        files = self.box.read_folder(folder, scope.max_size + TAR_OVERHEAD * scope.max_files)
        if files is None:
            return unkept(str(scope.excess(0, scope.max_size + 1)))
        return Tree.of({p: File(data, "executable" if x else "file") for p, data, x in files})


def _built_agent(variant: VariantBox) -> Tree:
    """Build the agent's working folder in the usual box, since a task's image may lack tools."""
    problem = variant.problem
    if not problem.settings.gate.compile:
        return problem.placed(variant.job.tree)
    try:
        if failure := variant.build():
            raise AgentFailed(failure)
        return variant.workspace.checkout.read(
            problem.scope.excess, lambda path: not path.startswith(problem.prefix)
        )
    except Unreadable as reason:
        raise AgentFailed(Failure("compile", f"what was built {reason}")) from None
    finally:
        variant.close()


@contextmanager
def open_container(
    trial: TaskTrial, task: str, environment: Environment, with_agent: bool = False
) -> Iterator[OpenContainer]:
    """Start a task's container. One `with_agent` holds the agent, and reaches the gateway."""
    from viability.sandboxes.task_container import TaskContainers

    variant = trial.variant
    agent = Tree(
        {**_built_agent(variant).entries, KEEP: variant.job.inherited} if with_agent else {}
    )
    boxes, limits = variant.boxes, variant.boxes.policy.limits
    memory, disk = environment.memory or limits.memory, environment.disk or limits.disk
    policy = replace(
        boxes.policy,
        network=environment.network,
        env={**environment.env, **boxes.policy.env},
        limits=replace(limits, memory=memory, disk=disk),
    )
    try:
        api, image = _engine(boxes.scratch.path), environment.image.get(variant, task)
        (sandbox := TaskContainers(api, image, environment.cpus, with_agent)).check(policy)
    except Unavailable as reason:
        raise MachineFault(f"{task}: {reason}") from reason
    mounts, roles = (variant.mounts, ["variant"]) if with_agent else ({}, [])
    boxes = replace(boxes, sandbox=sandbox, policy=policy)
    with boxes.open(agent, mounts, roles) as workspace:
        box = cast("TaskBox", workspace.box)
        yield OpenContainer(trial, workspace, box, environment.workdir or box.image_workdir)
