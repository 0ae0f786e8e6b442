"""A benchmark task's own image as a box: writable, as the image's user, and with its entry point.

Nothing of the host is mounted for writing. Files go in and out through the engine, so moving them
needs nothing of the image, and trusts nothing in it.
"""

from __future__ import annotations

import io
import posixpath
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any

from docker import APIClient
from docker.errors import APIError, NotFound

from viability.faults import MachineFault
from viability.limits import Limits, Poll
from viability.running import CHUNK, Process
from viability.sandbox import Policy
from viability.sandboxes import docker_engine, toolchain
from viability.sandboxes.docker_exec import Container, Exec, connection_of, daemon
from viability.sandboxes.docker_service import open_tunnel
from viability.sandboxes.guest_python import BIN, guest_python
from viability.sandboxes.layout import Mount, with_read_only

WORKDIR = "/.dgm/work"
_READY = "dgm: ready"
_PATIENCE = 10.0
"""An entry point gets this many seconds to set up, since some never start our command."""
_SIZE_PAUSE = 5.0
"""A container's size is checked at this interval in seconds, as the engine must walk its files."""
_AFTER_BASHRC = """\
command -v bash >/dev/null || exec /bin/sh -c "$0"
rc=/root/.bashrc; [ -r $rc ] || rc=~/.bashrc
exec bash --rcfile "$rc" -ic 'exec /bin/sh -c "$0" <&3 >&4 2>&5' "$0" \\
  3<&0 4>&1 5>&2 </dev/null >/dev/null 2>&1"""
"""Runs a script with what `.bashrc` sets. Many such files do nothing unless Bash is interactive."""


@dataclass(frozen=True)
class TaskContainers:
    """A Sandbox of one task's image. With `lends_python`, its boxes get the host's Python."""

    api: APIClient
    image: str
    cpus: float | None = None
    lends_python: bool = False
    name: str = "docker"

    def check(self, policy: Policy) -> None:
        if self.lends_python:
            guest_python(toolchain.python_of(policy))

    @contextmanager
    def open(self, policy: Policy, folder: Path, mounts: Mapping[str, Path]) -> Iterator[TaskBox]:
        api, guest = self.api, self.lends_python and guest_python(toolchain.python_of(policy))
        shown = [*guest.mounts, *(Mount(path, path) for path in policy.shared)] if guest else []
        with daemon():
            cpus = int(1e9 * min(self.cpus, api.info()["NCPU"])) if self.cpus else None
        plan = with_read_only([], replace(policy, workdir=Path(WORKDIR)), folder, mounts, shown)
        host = {"network_mode": "bridge" if policy.network else "none", "nano_cpus": cpus}
        config = {"command": ["sh", "-c", f"echo {_READY}; read _"], "environment": {**policy.env}}
        with (
            docker_engine.created(api, self.image, policy, folder, plan, host, config) as id_,
            ExitStack() as life,
        ):
            box = TaskBox(api, id_, policy, life)
            box.replace_folders({WORKDIR: folder / "work"})
            if guest:
                box.write(guest.files)
            box.restart()
            yield box


class TaskBox:
    """A task's container. Commands run as `user` if that is set, and may leave processes behind."""

    workdir, python = WORKDIR, f"{BIN}/python3"

    def __init__(self, api: APIClient, id_: str, policy: Policy, life: ExitStack) -> None:
        self.user = ""
        self._api, self._id, self._life = api, id_, life
        size = Poll(partial(_too_large, api, id_, policy.limits), _SIZE_PAUSE)
        self._container = Container(api, id_, policy.limits, lambda briefly: size(), True)
        self._service = policy.service
        with daemon():
            self.image_workdir: str = api.inspect_container(id_)["Config"]["WorkingDir"] or "/"

    def start(self, argv: Sequence[str], env: Mapping[str, str]) -> Process:
        with daemon():
            return _TaskExec(self._container, argv, env, self.user)

    def admit_guest(self, command: str, reads_bashrc: bool) -> list[str]:
        """Open the way to the gateway, and wrap an agent's command so that it finds a Python.

        A command that names `python` gets the lent one. Any other finds the image's first.
        """
        if self._service:
            with daemon():
                open_tunnel(self._container, self.python, self._service)
        path = f"{BIN}:$PATH" if re.search(r"\bpython3?\b", command) else f"$PATH:{BIN}"
        script = f"cd {WORKDIR}; PATH={path}\n{command}"
        return ["/bin/sh", "-c", *[_AFTER_BASHRC] * reads_bashrc, script]

    def restart(self) -> None:
        """End every process, keep the files, and run the image's entry point."""
        self._life.close()
        with daemon():
            with suppress(APIError):  # It is not running.
                self._api.kill(self._id)
                self._api.wait(self._id)
            lifeline = self._life.enter_context(docker_engine.started(self._api, self._id))
            Thread(target=_listen, args=(lifeline, ready := Event()), daemon=True).start()
            ready.wait(_PATIENCE)
            if not self._api.inspect_container(self._id)["State"]["Running"]:
                raise MachineFault("the task's container ends as soon as it starts")

    def engine_answers(self) -> bool:
        """Return whether Docker is up. If so, a box that does not start was broken from within."""
        with suppress(OSError):
            return bool(self._api.ping())
        return False

    def write(self, files: Mapping[str, bytes]) -> None:
        with self._unpacking() as archive:
            for path, data in files.items():
                archive.addfile(_entry(path, size=len(data)), io.BytesIO(data))

    def replace_folders(self, sources: Mapping[str, Path | None]) -> None:
        """Replace each path by a copy of its source or an empty folder, open to every user.

        They go in one archive, since the engine is slow to take one.
        """
        with self._unpacking() as archive:
            for path, source in sources.items():
                if path != WORKDIR:  # The engine removes a folder to make way for a file.
                    archive.addfile(_entry(path))
                if source:
                    archive.add(source.resolve(), path.lstrip("/"), filter=_open_to_all)
                else:
                    archive.addfile(_entry(path, tarfile.DIRTYPE))

    def add_to(self, path: str, source: Path) -> None:
        """Copy what a host folder holds into a folder of the box, and keep what is there."""
        with self._unpacking() as archive:
            for entry in sorted(source.iterdir()):
                archive.add(
                    entry, posixpath.join(path, entry.name).lstrip("/"), filter=_open_to_all
                )

    def read(self, path: str, limit: int) -> bytes | None:
        """Return a file's content, or None if it is no plain file or is over about `limit`."""
        with self._packed(path, limit) as archive:
            first = archive and archive.next()
            file = archive.extractfile(first) if archive and first and first.isfile() else None
            return file.read() if file else None

    def read_folder(self, path: str, limit: int) -> list[tuple[str, bytes, bool]] | None:
        """Return the path and content of each plain file in a folder, and whether it can be run.

        A missing folder is empty. Return None if its archive is over `limit`.
        """
        with self._packed(path, limit) as archive:
            if archive is None:
                return None if self._has(path) else []
            named = ((entry.name.partition("/")[2], entry) for entry in archive)
            return [
                (name, file.read(), bool(entry.mode & 0o100))
                for name, entry in named
                if name and (entry.isfile() or entry.islnk())
                if (file := archive.extractfile(entry))
            ]

    def _has(self, path: str) -> bool:
        with daemon(), suppress(NotFound):
            return bool(self._api.get_archive(self._id, path)[1])
        return False

    def copy_to(self, other: TaskBox, path: str) -> None:
        """Copy a file or folder to another box, if it exists and is within the disk limit."""
        above = posixpath.dirname(path.rstrip("/")).lstrip("/")
        with (
            self._packed(path, self._container.limits.disk) as source,
            other._unpacking() as target,
        ):
            for entry in source or ():
                content = source.extractfile(entry) if source and entry.isfile() else None
                entry.name, entry.pax_headers = posixpath.join(above, entry.name), {}
                if entry.islnk():
                    entry.linkname = posixpath.join(above, entry.linkname)
                target.addfile(entry, content)

    @contextmanager
    def _unpacking(self) -> Iterator[tarfile.TarFile]:
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                yield archive
            packed.seek(0)
            with daemon():
                self._api.put_archive(self._id, "/", packed)

    @contextmanager
    def _packed(self, path: str, limit: int) -> Iterator[tarfile.TarFile | None]:
        with tempfile.TemporaryFile() as packed:
            with daemon(), suppress(NotFound):
                for chunk in self._api.get_archive(self._id, path)[0]:
                    if packed.write(chunk) and packed.tell() > limit:
                        break
            is_whole = 0 < packed.tell() <= limit
            packed.seek(0)
            yield tarfile.TarFile(fileobj=packed) if is_whole else None


class _TaskExec(Exec):
    def _counted_breach(self) -> str | None:
        with suppress(APIError):  # A command that is root may have ended the container.
            return super()._counted_breach()
        return None


def _too_large(api: APIClient, container: str, limits: Limits) -> str | None:
    with suppress(APIError, OSError):  # The command's end reports a lost engine.
        listed = api.containers(size=True, filters={"id": container})
        if listed and listed[0].get("SizeRw", 0) > limits.disk:
            return limits.disk_breach
    return None


def _listen(lifeline: Any, ready: Event) -> None:
    """Set `ready` when our command starts, and drain the output so that it never blocks."""
    connection, heard = connection_of(lifeline), b""
    with suppress(OSError):
        connection.settimeout(None)
        while data := connection.recv(CHUNK):
            if _READY.encode() in (heard := heard[-len(_READY) :] + data):
                ready.set()
    ready.set()


def _entry(path: str, kind: bytes = tarfile.REGTYPE, size: int = 0) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(path.lstrip("/"))
    entry.type, entry.size, entry.mode = kind, size, 0o777
    return entry


def _open_to_all(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Let every user change an entry, and run scripts, whose mode a download may have lost."""
    is_run = entry.isdir() or entry.mode & 0o100 or entry.name.endswith(".sh")
    entry.mode = 0o777 if is_run else 0o666
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry
