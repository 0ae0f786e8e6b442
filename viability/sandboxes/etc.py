"""The /etc of a box with no network, as one folder. A mount for each part slows every start."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from viability.paths import within
from viability.sandboxes.toolchain import system_settings

ETC = Path("/etc")


def copy_etc(copy: Path) -> None:
    """Modes are kept, so what only root may read stays so."""
    copy.mkdir()
    for source in system_settings(network=False):
        target = copy / source.relative_to(ETC)
        target.parent.mkdir(exist_ok=True)
        target.parent.chmod(0o755)
        with suppress(shutil.Error, PermissionError):  # What we cannot read, no box could.
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy(source, target)
    write_hosts(copy / "hosts")
    copy.chmod(0o755)


def write_hosts(file: Path) -> None:
    """Test runners look up `localhost`."""
    file.write_text("127.0.0.1 localhost\n::1 localhost\n")
    file.chmod(0o444)


def outside_copy(shown: Iterable[Path], placed: Iterable[Path]) -> list[Path] | None:
    """What of `shown` the copy lacks, or None if that, or anything `placed`, lies within /etc."""
    copied = set(system_settings(network=False))
    rest = [path for path in shown if path not in copied]
    return None if any(within(path, [ETC]) for path in (*rest, *placed)) else rest
