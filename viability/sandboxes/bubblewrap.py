"""Linux namespaces through bubblewrap: an empty root with only what is needed mounted in."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from viability.faults import Unavailable
from viability.gpus import device_files
from viability.limits import SPARE_PROCESSES, Limits
from viability.sandbox import Box, Policy
from viability.sandboxes import etc, toolchain
from viability.sandboxes.layout import hand_over, plan_mounts, relayed
from viability.sandboxes.local import LocalBox, NamespacedProcess, check_starts

KERNEL_SETTINGS = Path("/proc/sys")
_BARRIERS = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor limits user namespaces here, as on Ubuntu 24.04. To allow them to bubblewrap "
        "alone, run `sudo apt install apparmor-profiles && sudo cp "
        "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
        "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`",
    ),
    "kernel/unprivileged_userns_clone": (
        "0",
        "User namespaces are off; `sudo sysctl kernel.unprivileged_userns_clone=1` allows them",
    ),
    "user/max_user_namespaces": (
        "0",
        "User namespaces are off; `sudo sysctl user.max_user_namespaces=15000` allows them",
    ),
}
"""By the kernel's setting: the value that keeps bubblewrap from starting, and the cure."""


def first_process(limits: Limits | None = None) -> list[str]:
    """A shell of ours is process 1, and sets the kernel's limits.

    Bubblewrap's own would be left as a zombie, and the command must not be process 1 itself, which
    ignores signals.
    """
    script = '"$@"; exit'
    if limits:
        count, blocks = limits.processes + SPARE_PROCESSES, limits.disk // 512 + 1
        in_bash_or_dash = f"{{ ulimit -u {count} 2>/dev/null || ulimit -p {count}; }}"
        script = f"{in_bash_or_dash} && ulimit -f {blocks} && ulimit -c 0 && {script}"
    return ["--as-pid-1", "--", "/bin/sh", "-c", script, "sh"]


@cache
def program() -> str:
    found = shutil.which("bwrap")
    if not found:
        raise Unavailable("bwrap is not installed (try `sudo apt install bubblewrap`)")
    return found


class Bubblewrap:
    name = "bwrap"

    def check(self, policy: Policy) -> None:
        """Being installed is not enough: it cannot start in a hardened container."""
        if (copy := _etc_of(policy)) and not copy.exists():
            etc.copy_etc(copy)
        try:
            check_starts(self, policy, "bubblewrap does not start here")
        except Unavailable as reason:
            raise Unavailable(". ".join([str(reason), *_cures()])) from None

    @contextmanager
    def open(self, policy: Policy, folder: Path, mounts: Mapping[str, Path]) -> Iterator[Box]:
        argv = [program(), "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
        argv += [] if policy.network else ["--unshare-net"]
        argv += _file_system(policy, folder, mounts)
        user = hand_over(folder)
        if user is None:
            argv += ["--unshare-user", *first_process(policy.limits)]
        else:
            # In a user namespace made by root, any id is still root to the kernel.
            argv += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            argv += first_process(policy.limits)
            argv += ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            argv += ["--inh-caps=-all", "--no-new-privs", "--"]
        argv += relayed(policy, toolchain.python_of(policy))
        yield LocalBox(policy, folder, argv, str(policy.workdir), "/tmp", NamespacedProcess)


def _cures() -> Iterator[str]:
    for name, (barring, cure) in _BARRIERS.items():
        with suppress(OSError):
            if (KERNEL_SETTINGS / name).read_text().strip() == barring:
                yield cure


def _etc_of(policy: Policy) -> Path | None:
    """With a network there is no copy, since files such as resolv.conf must stay current."""
    return policy.store / "etc" if policy.store and not policy.network else None


def _file_system(policy: Policy, folder: Path, mounts: Mapping[str, Path]) -> Iterator[str]:
    yield from ("--proc", "/proc", "--dev", "/dev")
    for name in toolchain.SYSTEM_FOLDERS:
        if os.path.islink(f"/{name}"):
            yield from ("--symlink", os.readlink(f"/{name}"), f"/{name}")
    shown = toolchain.readable_paths(policy) + [Path("/sys")] * bool(policy.gpus)
    copy = _etc_of(policy)
    rest = copy and etc.outside_copy(shown, [policy.workdir, *policy.hidden])
    if rest:
        yield from ("--ro-bind", str(copy), "/etc")
    for mount in plan_mounts(policy, folder, mounts, rest or shown):
        # Left to itself, bubblewrap makes the folders above a mount for their owner alone.
        yield from ("--dir", os.path.dirname(mount.target))
        yield from (
            "--bind" if mount.writable else "--ro-bind",
            str(mount.source),
            str(mount.target),
        )
    for device in device_files(policy.gpus):
        yield from ("--dir", str(device.parent), "--dev-bind", str(device), str(device))
    if not (policy.network or rest):
        etc.write_hosts(folder / "hosts")
        yield from ("--dir", "/etc", "--ro-bind", str(folder / "hosts"), "/etc/hosts")
    # CUDA names its threads through /proc, which holds only the box's own processes.
    for path in ("/dev", "/") if policy.gpus else ("/proc", "/dev", "/"):
        yield from ("--remount-ro", path)
    yield from ("--chdir", str(policy.workdir))
