"""One Docker container for each box, with a `docker exec` for each command."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from docker.types import Mount

from viability.faults import MachineFault, Unavailable
from viability.limits import disk_breach
from viability.running import Process
from viability.sandbox import Box, Policy
from viability.sandboxes import docker_engine, toolchain
from viability.sandboxes.docker_exec import Container, Exec, daemon
from viability.sandboxes.images import borrows_toolchain, image_for
from viability.sandboxes.layout import hand_over, plan_mounts, relayed
from viability.sandboxes.local import probe
from viability.scratch import scratch_space

_UNSHARED = (
    ". An engine in a virtual machine, such as Colima's, sees only some of your folders; "
    "set TMPDIR to one under your home"
)


class Docker:
    name = "docker"

    def check(self, policy: Policy) -> None:
        client = docker_engine.connect()
        self._api = client.api
        try:
            with daemon(), scratch_space() as scratch:
                self._image = image_for(client, policy)
                self._is_rootless = docker_engine.is_rootless(self._api)
                docker_engine.remove_abandoned(self._api, scratch.of_all_runs)
                (scratch.path / "work").mkdir()
                with self.open(policy, scratch.path, {}) as box:
                    outcome = probe(box.start([box.python, "-S", "-c", ""], {}))
        except MachineFault as error:
            advice = _UNSHARED if "source path does not exist" in str(error) else ""
            raise Unavailable(f"{error}{advice}") from error
        if not outcome.ok:
            raise Unavailable(outcome.explain("Python in the container (sandbox.python)"))

    @contextmanager
    def open(self, policy: Policy, folder: Path, mounts: Mapping[str, Path]) -> Iterator[Box]:
        api, borrowed = self._api, borrows_toolchain(policy)
        shown = toolchain.readable_paths(policy) if borrowed else policy.shared
        plan = plan_mounts(policy, folder, mounts, shown)
        user = 0 if self._is_rootless else hand_over(folder)
        variables = toolchain.environment if borrowed else toolchain.base_environment
        config = api.create_host_config(
            mounts=[Mount(str(m.target), str(m.source), "bind", not m.writable) for m in plan],
            read_only=True,
            network_mode="host" if policy.network else "none",
            cap_drop=["ALL"],
            auto_remove=True,
            **docker_engine.limited(policy),
        )
        with daemon():
            made = api.create_container(
                self._image,
                entrypoint=["/bin/sh", "-c", "read _"],
                user=f"{os.getuid()}:{os.getgid()}" if user is None else f"{user}:{user}",
                working_dir=str(policy.workdir),
                environment=variables(policy, "/tmp"),
                stdin_open=True,
                labels={docker_engine.LABEL: str(folder)},
                healthcheck={"test": ["NONE"]},
                host_config=config,
                use_config_proxy=False,
            )["Id"]
        container = Container(api, made, policy.limits, partial(disk_breach, folder, policy.limits))
        python = toolchain.python_of(policy) if borrowed else policy.python or "python3"
        try:
            with docker_engine.started(api, made):
                yield _Box(container, str(policy.workdir), python, relayed(policy, python))
        finally:
            docker_engine.remove(api, made)


@dataclass(frozen=True)
class _Box:
    container: Container
    workdir: str
    python: str
    wrapper: Sequence[str]

    def start(self, argv: Sequence[str], env: Mapping[str, str]) -> Process:
        with daemon():
            return Exec(self.container, [*self.wrapper, *argv], self.container.merged(env))
