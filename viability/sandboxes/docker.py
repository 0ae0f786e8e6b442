"""One Docker container for each box, with a `docker exec` for each command."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

from docker import APIClient, from_env
from docker.errors import APIError, DockerException
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit
from docker.utils.socket import STDOUT, SocketError, frames_iter

from viability.faults import MachineFault, Unavailable
from viability.gpus import all_cards
from viability.limits import SPARE_PROCESSES, Limits, Poll, disk_breach
from viability.running import CHUNK, Process
from viability.sandbox import Box, Policy
from viability.sandboxes import toolchain
from viability.sandboxes.images import borrows_toolchain, image_for
from viability.sandboxes.layout import hand_over, plan_mounts, relayed
from viability.sandboxes.local import probe
from viability.scratch import scratch_space

LABEL = "dgm.box"

_KEEPER = ["/bin/sh", "-c", "read _"]
"""The container lives until its input closes, so it also ends when dgm is killed."""
_ON_SIGNAL = ["/bin/sh", "-c", 'read _; "$@"; code=$?; kill -9 -1 2>&-; exit $code', "sh"]
"""A command waits for a first line, since the SDK loses output that arrives with the HTTP reply.
What it leaves running is ended with it; the keeper is process 1, which the signal spares."""
_COUNTERS = (
    "cd /sys/fs/cgroup; for f in memory.events memory/memory.oom_control pids.events "
    'pids/pids.events; do while read -r line; do echo "${f%%[./]*} $line"; done <$f; done'
)
"""Prints the kernel's counters under cgroups of version 2 or 1, with no other program."""


@contextmanager
def _daemon() -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise MachineFault(f"Docker failed: {error}") from error


class Docker:
    name = "docker"

    def check(self, policy: Policy) -> None:
        try:
            client = from_env(max_pool_size=256)
        except DockerException as error:
            raise Unavailable(
                "no Docker engine answers (start one, or set DOCKER_HOST or your `docker` group)"
            ) from error
        self._api = client.api
        try:
            with _daemon(), scratch_space() as scratch:
                self._image = image_for(client, policy)
                self._remove_abandoned(scratch.of_all_runs)
                (scratch.path / "work").mkdir()
                with self.open(policy, scratch.path, {}) as box:
                    outcome = probe(box.start([box.python, "-S", "-c", ""], {}))
        except MachineFault as error:
            raise Unavailable(str(error)) from error
        if not outcome.ok:
            raise Unavailable(outcome.explain("Python in the container (sandbox.python)"))

    @contextmanager
    def open(self, policy: Policy, folder: Path, mounts: Mapping[str, Path]) -> Iterator[Box]:
        borrowed = borrows_toolchain(policy)
        shown = toolchain.readable_paths(policy) if borrowed else policy.shared
        plan = plan_mounts(policy, folder, mounts, shown)
        user = hand_over(folder)
        variables = toolchain.environment if borrowed else toolchain.base_environment
        binds = [Mount(str(m.target), str(m.source), "bind", not m.writable) for m in plan]
        with _daemon():
            container = self._api.create_container(
                self._image,
                entrypoint=_KEEPER,
                user=f"{user}:{user}" if user else f"{os.getuid()}:{os.getgid()}",
                working_dir=str(policy.workdir),
                environment=variables(policy, "/tmp"),
                stdin_open=True,
                labels={LABEL: str(folder)},
                healthcheck={"test": ["NONE"]},
                host_config=self._host_config(policy, binds),
                use_config_proxy=False,
            )["Id"]
        try:
            with _daemon():
                lifeline = self._api.attach_socket(
                    container, {"stdin": 1, "stdout": 1, "stream": 1}
                )
            try:
                with _daemon():
                    self._api.start(container)
                python = toolchain.python_of(policy) if borrowed else policy.python or "python3"
                yield _Box(
                    self._api,
                    container,
                    str(policy.workdir),
                    python,
                    policy.limits,
                    folder,
                    relayed(policy, python),
                )
            finally:
                _hang_up(lifeline)
        finally:
            self._remove(container)

    def _host_config(self, policy: Policy, binds: list[Mount]) -> Any:
        limits = policy.limits
        cards = [str(all_cards().index(card)) for card in policy.gpus]
        gpus = [DeviceRequest(device_ids=cards, capabilities=[["gpu"]])] if cards else []
        rlimits = {"core": 0, "fsize": limits.disk + 1}
        return self._api.create_host_config(
            mounts=binds,
            read_only=True,
            network_mode="host" if policy.network else "none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=limits.memory,
            memswap_limit=limits.memory,
            pids_limit=limits.processes + SPARE_PROCESSES,
            ulimits=[Ulimit(name=name, soft=value, hard=value) for name, value in rlimits.items()],
            device_requests=gpus,
            log_config=LogConfig(type="none"),
            auto_remove=True,
        )

    def _remove(self, container: str) -> None:
        """Return once it is gone, so that nothing in it can still write to the box's folder."""
        with suppress(DockerException, OSError):  # It has gone already, or with its daemon.
            try:
                self._api.remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code == 409:  # It is removing itself.
                    self._api.wait(container, timeout=10, condition="removed")

    def _remove_abandoned(self, scratch: Path) -> None:
        """A container that never started, or lost its daemon, could not remove itself."""
        idle = {"label": LABEL, "status": ["created", "exited"]}
        for container in self._api.containers(all=True, filters=idle):
            folder = Path(container["Labels"][LABEL])
            if folder.is_relative_to(scratch) and not folder.exists():
                self._remove(container["Id"])


@dataclass(frozen=True)
class _Box:
    api: APIClient
    container: str
    workdir: str
    python: str
    limits: Limits
    folder: Path
    wrapper: Sequence[str]

    def start(self, argv: Sequence[str], env: Mapping[str, str]) -> Process:
        with _daemon():
            if "PYTHONPATH" in env:  # The image may have one of its own.
                own = self.api.inspect_container(self.container)["Config"]["Env"]
                paths = [env["PYTHONPATH"], dict(v.split("=", 1) for v in own).get("PYTHONPATH")]
                folders = dict.fromkeys(":".join(filter(None, paths)).split(":"))
                env = {**env, "PYTHONPATH": ":".join(folders)}
            return _Exec(self, [*self.wrapper, *argv], env)


class _Exec:
    """Two threads turn the one connection of a `docker exec` into three pipes."""

    def __init__(self, box: _Box, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._box, self._api, self._killed = box, box.api, False
        command = [*_ON_SIGNAL, *argv]
        created = box.api.exec_create(box.container, command, stdin=True, environment=dict(env))
        self._id = created["Id"]
        self._stream = box.api.exec_start(self._id, socket=True)
        connection = _connection(self._stream)
        connection.settimeout(None)
        connection.sendall(b"\n")
        (source, self.stdin), (self.stdout, out), (self.stderr, err) = (os.pipe() for _ in range(3))
        Thread(target=_carry_in, args=(source, connection), daemon=True).start()
        Thread(target=_carry_out, args=(connection, out, err), daemon=True).start()
        self._polls = [
            Poll(self._too_many_processes, pause=0.5),
            Poll(lambda: disk_breach(box.folder, box.limits), pause=0.2),
        ]

    def breach(self, now: bool) -> str | None:
        return next(filter(None, (poll(now) for poll in self._polls)), None)

    def kill(self) -> None:
        """Docker cannot end one `exec`, so the box ends with it."""
        self._killed = True
        with suppress(DockerException, OSError):  # It has ended already, or with its daemon.
            self._api.kill(self._box.container)

    def wait(self) -> tuple[int, str | None]:
        box = self._box
        try:
            with _daemon():
                status = 137 if self._killed else self._status()
                breach = disk_breach(box.folder, box.limits, briefly=not status)
                return status, breach or (self._counted_breach() if status else None)
        finally:
            _hang_up(self._stream)

    def _status(self) -> int:
        while (facts := self._api.exec_inspect(self._id))["Running"]:
            if self._killed:
                return 137
            time.sleep(0.005)
        return int(facts["ExitCode"])

    def _counted_breach(self) -> str | None:
        """Status 137 does not tell whether memory ran out. The kernel's counters do."""
        if self._killed:
            return None
        if breach := self._too_many_processes():
            return breach
        # This fails if the container went with a daemon that is shutting down: no variant's fault.
        counters = probe(_Counters(self._box, ["/bin/sh", "-c", _COUNTERS], {})).stdout
        limits = self._box.limits
        causes = {"memory oom_kill": limits.memory_breach, "pids max": limits.process_breach}
        return next(
            (why for name, why in causes.items() if re.search(f"{name} [1-9]", counters)), None
        )

    def _too_many_processes(self) -> str | None:
        limits = self._box.limits
        with suppress(DockerException, OSError):  # `wait` reports a lost daemon.
            stats: Any = self._api.stats(self._box.container, stream=False, one_shot=True)
            if stats.get("pids_stats", {}).get("current", 0) > limits.processes:
                return limits.process_breach
        return None


class _Counters(_Exec):
    def _counted_breach(self) -> None:
        return None


def _connection(stream: Any) -> socket.socket:
    """The SDK returns a file over a plain socket, or a TLS or SSH socket itself."""
    connection: socket.socket = getattr(stream, "_sock", stream)
    return connection


def _hang_up(stream: Any) -> None:
    with suppress(OSError):
        _connection(stream).shutdown(socket.SHUT_RDWR)
    stream._response.close()


def _carry_in(source: int, connection: socket.socket) -> None:
    with suppress(OSError), open(source, "rb", buffering=0) as pipe:  # The command has ended.
        while data := pipe.read(CHUNK):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)


def _carry_out(connection: socket.socket, out: int, err: int) -> None:
    with (
        suppress(OSError, ValueError, SocketError),
        open(out, "wb") as stdout,
        open(err, "wb") as stderr,
    ):
        for stream, data in frames_iter(connection, tty=False):  # type: ignore[no-untyped-call]
            pipe = stdout if stream == STDOUT else stderr
            pipe.write(data)
            pipe.flush()
