"""Finds the interpreter and the toolchains that a project's commands have in the user's shell."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from dgm.problems.project import is_environment
from dgm.settings.schema import Settings
from viability.sandboxes.toolchain import SYSTEM_FOLDERS, within

_CALLED_BY_OTHERS = ("cargo", "cc", "clang", "cmake", "go", "java", "make", "node")
"""Compilers and run times, which a script or a Makefile may start though no command names them."""
_SYSTEM = [Path("/usr"), *(Path("/", name) for name in SYSTEM_FOLDERS)]
_IN_COMMAND_POSITION = re.compile(r"(?:^|[;&|(`])\s*(?:\w+=\S*\s+)*([\w.+-]+)(?=[\s;&|)`]|$)")


def with_own_python(settings: Settings, folder: Path) -> Settings:
    """Unless one is named: the folder's virtual environment, or else the one that is active."""
    if settings.sandbox.python or settings.sandbox.image:
        return settings
    own = sorted(filter(is_environment, folder.iterdir()), key=lambda p: (p.name != ".venv", p))
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for prefix in [*own, *map(Path, active)]:
        if (python := prefix / "bin" / "python").exists():
            shown = python.relative_to(folder) if prefix in own else python
            chosen = None if prefix == Path(sys.prefix) else str(shown)
            return settings.override({"sandbox.python": chosen})
    return settings


def editable_folders(settings: Settings, folder: Path) -> tuple[str, ...]:
    """The folders of the project from which its Python imports, by an editable install."""
    named = settings.sandbox.python
    prefix = (folder / os.path.expanduser(named)).parent.parent if named else Path(sys.prefix)
    found = []
    for site in prefix.glob("lib/python*/site-packages"):
        for file in site.glob("*.pth"):
            found += [Path(line) for line in file.read_text(errors="replace").splitlines()]
        for file in site.glob("__editable__*finder.py"):
            mapping = re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace"))
            found += [Path(path).parent for path in re.findall(r"'(/[^']+)'", "".join(mapping))]
    inside = [path for path in found if path.is_relative_to(folder) and not within(path, [prefix])]
    return tuple(sorted({str(path.relative_to(folder)) for path in inside}))


def toolchains(
    commands: Iterable[str], folder: Path, settings: Settings
) -> tuple[tuple[Path, ...], dict[str, str]]:
    """What to show read-only besides the system's programs, and the variables that lead to it."""
    if settings.sandbox.image:
        return (), {}
    names = {name for command in commands for name in _IN_COMMAND_POSITION.findall(command)}
    names = {name for name in names if not re.fullmatch(r"(python|pip)[\d.]*", name)}
    programs = filter(None, map(shutil.which, sorted({*names, *_CALLED_BY_OTHERS})))
    paths = [path for program in programs for path in _installation(Path(program), folder)]
    env = {}
    home = Path.home()
    if shutil.which("cargo"):
        cargo = Path(os.environ.get("CARGO_HOME", home / ".cargo"))
        rustup = Path(os.environ.get("RUSTUP_HOME", home / ".rustup"))
        paths += [rustup, cargo / "bin", cargo / "registry", cargo / "git"]
        env["RUSTUP_HOME"] = str(rustup)
        if not settings.sandbox.network and (cargo / "registry").exists():
            env |= {"CARGO_HOME": str(cargo), "CARGO_NET_OFFLINE": "true"}
    return tuple(path for path in dict.fromkeys(paths) if path.exists()), env


def _installation(program: Path, folder: Path) -> Iterator[Path]:
    """The folder above `bin`, unless that is a home for much else, which may hold credentials."""
    home = Path.home()
    for path in {program.absolute(), program.resolve()}:
        prefix = path.parent.parent
        if within(path, [*_SYSTEM, folder]):
            continue
        is_shared = prefix.parent == home or within(home, [prefix]) or within(folder, [prefix])
        is_own = path.parent.name == "bin" and (prefix / "lib").is_dir() and not is_shared
        yield prefix if is_own else path
