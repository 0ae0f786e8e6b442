"""Puts the watch into a box, and reads the notes that it leaves there."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from archive.tree import File, Tree
from dgm.evaluation.audit.source import assigned_names
from dgm.problems.checkout import Checkout, Unreadable
from dgm.workspaces.boxes import Workspace
from dgm.workspaces.kept import KEEP
from viability.checks import Scope

FOLDER = ".dgm-watch"
WRAPPER = (
    *("/bin/sh", "-c"),
    f'export DGM_WATCH="$PWD/{FOLDER}" DGM_WATCH_PYTHON="$PYTHON"; '
    'export PYTHONPATH="$DGM_WATCH${PYTHONPATH:+:$PYTHONPATH}" PATH="$DGM_WATCH/bin:$PATH"; '
    '[ -z "$PYTHON" ] || PYTHON="$DGM_WATCH/bin/own"; exec "$@"',
    "sh",
)
"""The start of a command line that has every Python process of the rest begin the watch."""
MOST_COPIED = 50
"""The watch knows this many of a variant's Python files by their text, wherever they are copied."""

_SHIM = """\
#!/bin/sh
# Starts the real program with the watch, even if a command has set its own PYTHONPATH or flags.
while :; do case "$1" in -I|-E|-S|-B) shift;; *) break;; esac; done
export PYTHONPATH="$DGM_WATCH${PYTHONPATH:+:$PYTHONPATH}"
[ "${0##*/}" = own ] && exec "$DGM_WATCH_PYTHON" "$@"
exec "$(PATH="${PATH%%"$DGM_WATCH"/bin:*}${PATH#*"$DGM_WATCH"/bin:}" command -v "${0##*/}")" "$@"
"""
_ROOM = Scope(bool, max_files=200_000, max_size=1 << 30)

Notes = Mapping[str, set[str]]
"""The subjects of the watch's notes, by their kind, such as `variant reads`."""


@dataclass(frozen=True)
class Sides:
    """Says which files of a working folder are the variant's, and which are the checker's.

    Attributes:
        own: the files that a mutator could change.
        changed: those of them that differ from the seed's, or all if this is the seed.
        private: the files and folders of the checker.
        fixed: the other files. Like installed libraries, they act for whoever calls them.
    """

    own: Mapping[str, File]
    changed: Mapping[str, File]
    private: Iterable[str]
    fixed: Iterable[str] = ()
    mounts: Iterable[str] = ()

    @cached_property
    def _private(self) -> frozenset[str]:
        return frozenset(self.private)

    def is_private(self, name: str) -> bool:
        return not self._private.isdisjoint(map(str, (name, *Path(name).parents)))

    def watch(self) -> Tree:
        """Return the folder that a box needs beside the variant, under the name FOLDER."""
        programs = [path for path in (*self.changed, *self.own) if path.endswith(".py")]
        rules = {
            "own": list(self.own),
            "copied": list(dict.fromkeys(programs))[:MOST_COPIED],
            "private": sorted(self._private),
            "fixed": [path for path in self.fixed if path.endswith(".py")],
            "mounts": list(self.mounts),
            "assigned": sorted(assigned_names(self.changed)),
        }
        return _code().apply({"rules.json": File(json.dumps(rules).encode())})


@cache
def _code() -> Tree:
    code = Checkout(Path(__file__).with_name("box")).read(_ROOM.excess)
    shim = File(_SHIM.encode(), "executable")
    shims = {f"bin/{name}": shim for name in ("python", "python3", "pytest", "own")}
    return code.apply({**shims, "notes": File(b"\n")})


def left_in(workspace: Workspace) -> Tree | None:
    """Return the box's own files as its commands left them, or None if they cannot be read."""
    with suppress(Unreadable):
        return workspace.checkout.read(_ROOM.excess, is_ignored=lambda path: True)
    return None


def notes_in(folder: Tree | None) -> Notes:
    notes: dict[str, set[str]] = defaultdict(set)
    file = folder and folder.get(f"{FOLDER}/notes")
    if not (file and file.data.startswith(b"\n")):
        notes["tampers"].add("")
    for line in file.data.splitlines() if file else ():
        with suppress(ValueError, TypeError, RecursionError):  # A kill may have cut it short.
            kind, subject = json.loads(line)
            if not str(subject).startswith(f"{KEEP}/"):  # Both sides may use what is kept.
                notes[str(kind)].add(str(subject))
    return notes
