"""Finds out what a sandbox guarantees here, by trying each thing on canaries of our own."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import psutil

from viability.limits import Limits
from viability.running import Outcome, Running
from viability.sandbox import Policy, Sandbox
from viability.scratch import Scratch, scratch_space

LIMITS = Limits(memory=96 << 20, processes=24, disk=1 << 20)

_FORBIDDEN = {
    "hides your environment": "assert b'PATH=' in open('/proc/{pid}/environ', 'rb').read()",
    "hides your files": "open({canary!r}).read()",
    "hides which files exist": "os.stat({canary!r})",
    "hides your processes": "assert open('/proc/{pid}/cmdline').read() == {command!r}",
    "blocks signals to them": "os.kill({pid}, 0)",
    "blocks the network": "socket.create_connection(('127.0.0.1', {port}), 2)",
    "blocks local sockets": "socket.socket(socket.AF_UNIX).connect({address!r})",
    "blocks changes of file modes": "os.chmod({canary!r}, 0o666)",
}
"""Statements that a box must fail to carry out."""

_EXCESSES = {
    "limits memory": ("data = b'x' * (300 << 20); time.sleep(3)", LIMITS.memory_breach),
    "limits processes": (
        "[os.fork() or time.sleep(3) or os._exit(0) for _ in range(32)]; time.sleep(3)",
        LIMITS.process_breach,
    ),
    "limits disk": ("open('big', 'wb').write(bytes(2 << 20))", LIMITS.disk_breach),
}


def guarantees(sandbox: Sandbox) -> dict[str, bool]:
    """By description, whether each holds. Raises Unavailable if the sandbox does not start."""
    sandbox.check(Policy())
    with scratch_space() as scratch, _canaries(scratch.make()) as places:
        run = _Snippets(sandbox, scratch)
        tries = {name: code.format(**places) for name, code in _FORBIDDEN.items()}
        lines = [f"try: {code}\nexcept Exception: print({name!r})" for name, code in tries.items()]
        refused = run("\n".join(lines)).stdout.splitlines()
        found = {name: name in refused for name in tries}
        run(f"open({places['canary']!r}, 'w').write('changed')")
        found["blocks writes outside"] = not Path(str(places["canary"])).read_text()
        found["leaves no process"] = _leaves_no_process(run)
        found["limits time"] = run("time.sleep(5)", timeout=0.5).timed_out
        return found | {name: run(code).breach == why for name, (code, why) in _EXCESSES.items()}


@dataclass(frozen=True)
class _Snippets:
    sandbox: Sandbox
    scratch: Scratch

    def __call__(self, code: str, timeout: float = 20) -> Outcome:
        with self.scratch.folder() as folder:
            (folder / "work").mkdir()
            with self.sandbox.open(Policy(limits=LIMITS), folder, {}) as box:
                process = box.start([box.python, "-Sc", f"import os, socket, time\n{code}"], {})
                with Running(process, timeout, LIMITS.output, Event()) as running:
                    return running.finish()


@contextmanager
def _canaries(folder: Path) -> Iterator[dict[str, object]]:
    """A file and two servers that are open to every user, so that only the sandbox can refuse."""
    canary, address = folder / "canary", folder / "s"
    canary.touch()
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(address))
        local.listen()
        canary.chmod(0o666)
        address.chmod(0o666)
        yield {
            "pid": os.getpid(),
            "command": "".join(f"{word}\0" for word in psutil.Process().cmdline()),
            "canary": str(canary),
            "port": tcp.getsockname()[1],
            "address": str(address),
        }


def _leaves_no_process(run: _Snippets) -> bool:
    """The daemon ends by itself after a few seconds, should the sandbox let it live."""
    mark = f"# {run.scratch.path}"
    run(f"if not os.fork(): os.setsid(); os.closerange(0, 3); time.sleep(5) {mark}")
    time.sleep(0.1)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(word.endswith(mark) for word in process.cmdline()):
                return False
    return True
