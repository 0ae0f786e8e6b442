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

from archive.records import Failure
from archive.tree import Tree
from dgm.evaluation.referee import MAX_OUTPUT
from dgm.evaluation.suites.task import run_agent
from dgm.evaluation.variant_box import VariantBox
from dgm.problems.checkout import Unreadable
from dgm.problems.version import ScorerVersion
from dgm.text import one_line
from dgm.workspaces.boxes import Workspace
from viability.faults import MachineFault, Unavailable
from viability.running import Outcome

if TYPE_CHECKING:
    from docker import APIClient

    from viability.sandboxes.task_container import TaskBox

REPORT_EVERY = 10.0
"""Seconds between lines of an image's progress."""

log = logging.getLogger("dgm")


@cache
def _engine(scratch: Path) -> APIClient:
    from viability.sandboxes import docker_engine  # The SDK is slow to import.

    api = docker_engine.connect()
    docker_engine.remove_abandoned(api, scratch.parent)
    return api


@dataclass(frozen=True)
class Image:
    """One that is published under `name`, or else is built from the Dockerfile in `context`."""

    name: str | None = None
    context: Path | None = None
    build_seconds: float | None = None
    _getting: Lock = field(default_factory=Lock, compare=False)

    def get(self, variant: VariantBox, task: str) -> str:
        """Its id. Raises Unavailable."""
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
        """What is built is named by its sources, so it is built again only when they change."""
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
    variant: VariantBox
    workspace: Workspace
    box: TaskBox
    folder: str

    def shell(
        self,
        command: str,
        timeout: float,
        env: Mapping[str, str] | None = None,
        user: str = "",
        given: str = "",
    ) -> Outcome:
        """In the task's folder, with nothing of the agent's: no lent Python, and no model."""
        argv = ["/bin/sh", "-c", f'mkdir -p "$0" && cd "$0" || exit\n{command}', self.folder]
        self.box.user = user
        return replace(self.workspace, env={}).run(argv, env or {}, timeout, given, MAX_OUTPUT)

    def agent(self, text: str, timeout: float | None = None, user: str = "") -> Outcome:
        self.box.user = user
        argv = self.box.as_guest(str(self.variant.problem.settings.suite.agent))
        return run_agent(self.variant, text, self.workspace, argv, self.folder, timeout)


def built_agent(variant: VariantBox) -> Tree | Failure:
    """The agent's working folder. The usual box builds it, as a task's image may not be able to."""
    problem = variant.problem
    if not problem.settings.gate.compile:
        return problem.placed(variant.job.tree)
    try:
        return variant.build() or variant.workspace.checkout.read(
            problem.scope.excess, lambda path: not path.startswith(problem.prefix)
        )
    except Unreadable as reason:
        return Failure("compile", f"what was built {reason}")
    finally:
        variant.close()


@contextmanager
def open_container(
    variant: VariantBox, task: str, environment: Environment, agent: Tree | None = None
) -> Iterator[OpenContainer]:
    """With `agent`, it holds that working folder, and reaches the gateway."""
    from viability.sandboxes.task_container import TaskContainers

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
        (sandbox := TaskContainers(api, image, environment.cpus, bool(agent))).check(policy)
    except Unavailable as reason:
        raise MachineFault(f"{task}: {reason}") from reason
    mounts, roles = (variant.mounts, ["variant"]) if agent else ({}, [])
    boxes = replace(boxes, sandbox=sandbox, policy=policy)
    with boxes.open(agent or Tree(), mounts, roles) as workspace:
        box = cast("TaskBox", workspace.box)
        yield OpenContainer(variant, workspace, box, environment.workdir or box.image_workdir)
