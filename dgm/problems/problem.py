"""A problem, whatever format it was written in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from archive.tree import File, Tree
from dgm.errors import InputError
from dgm.problems.checkout import Checkout, Unreadable
from dgm.problems.scorer import Scorer
from dgm.problems.scripts import programs_in
from dgm.problems.tools import Toolchains, toolchains
from dgm.settings.schema import Settings
from viability.checks import Scope


@dataclass(frozen=True)
class Problem:
    """All paths are absolute.

    Attributes:
        path: what the user named, from which the problem can be loaded again.
        folder: the working folder that its commands expect.
        state: the name of the mutable folder within that, or nothing if they are one.
        context: what every box shows read-only, by name in the working folder.
        extras: the other entries that an agent sees. A box shows those that its commands name.
        secrets: what neither agents nor variants may see.
        is_ignored: whether a new path is thrown away without blame. None under `state` is.
        dependencies: as `context`, but neither copied for an agent nor shown to a model.
        left_out: what lies in the folder and is in no variant, to explain a command's failure.
        scripts: by name, the text of its commands, of the files that they run, and of the scorer.
        tools: the programs that those may start besides the ones that they name.
        env: variables for its boxes.
        stand_ins: files that the scorer finds in place of those that may hold keys.
        references: patterns for the files of a variant that a model is shown first.
        source: where the seed is read from, if not from `state` in the folder.
        packed: the settings that differ for a copy in which all lies in one folder.
        importable: the folders of a variant that Python is to import from.
        shell: what runs the commands of the gate and the scorer.
        described_scope: what may change, in words that are yet to be resolved to files.
        has_blocks: the default for `gate.blocks`.
        may_be_noisy: whether a run is to find out for itself if the score is noisy.
    """

    path: Path
    folder: Path
    settings: Settings
    scorer: Scorer
    state: str
    context: Mapping[str, Path]
    extras: Mapping[str, Path]
    secrets: tuple[Path, ...]
    is_ignored: Callable[[str], bool]
    dependencies: Mapping[str, Path] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    scripts: Mapping[str, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, File] = field(default_factory=dict)
    references: tuple[str, ...] = ()
    source: Path | None = None
    packed: Mapping[str, Any] = field(default_factory=dict)
    importable: tuple[str, ...] = ()
    shell: str = "/bin/sh"
    described_scope: str = ""
    has_blocks: bool = False
    may_be_noisy: bool = False

    @property
    def prefix(self) -> str:
        """What a variant's paths begin with in the working folder."""
        return f"{self.state}/".lstrip("/")

    @property
    def root(self) -> Path:
        """The folder that a variant's paths are relative to."""
        return self.source or self.folder / self.state

    @cached_property
    def toolchains(self) -> Toolchains:
        return toolchains({*programs_in(self.scripts), *self.tools}, self.folder, self.settings)

    @cached_property
    def scope(self) -> Scope:
        mounted = [] if self.state else [*map(escaped, self.dependencies), ".dgm*"]
        return scope_of(self.settings, self.state, mounted)

    def seed(self) -> Tree:
        """The mutable folder, as it was when it was first read."""
        return self._seed

    @cached_property
    def _seed(self) -> Tree:
        try:
            seed = Checkout(self.root).read(
                self.scope.excess, lambda path: not self.state and self.is_ignored(path)
            )
        except Unreadable as reason:
            raise InputError(f"{self.root} cannot be the seed: it {reason}") from None
        if seed.entries and not any(self.scope.is_mutable(path) for path, _ in seed.files()):
            listed = ", ".join(self.settings.mutable)
            raise InputError(f"no file in {self.root} matches what is listed as mutable: {listed}")
        return seed

    def placed(self, variant: Tree) -> Tree:
        """A working folder that holds only this variant."""
        return Tree({self.state: variant}) if self.state else variant

    def mounts_for(self, *commands: str | None) -> dict[str, Path]:
        """What a box that runs these commands shows."""
        words = words_in(*commands)
        named = {name: path for name, path in self.extras.items() if name in words}
        return {**named, **self.context, **self.dependencies}


def scope_of(settings: Settings, state: str = "", barred: Sequence[str] = ()) -> Scope:
    entries, gate = settings.mutable, settings.gate
    if not (entries or barred):
        return Scope(bool, gate.max_files, gate.max_size)
    is_listed = matcher([e for e in entries if not e.startswith("!")] or ["*"], state)
    is_barred = matcher([*(e[1:] for e in entries if e.startswith("!")), *barred], state)
    return Scope(lambda p: is_listed(p) and not is_barred(p), gate.max_files, gate.max_size)


def words_in(*commands: str | None) -> set[str]:
    """With each step of a path as a word."""
    return set(re.split(r"""[\s/;&|<>()'"=]+""", " ".join(filter(None, commands))))


def escaped(path: str) -> str:
    """The pattern that matches this path alone."""
    return re.sub(r"([][*?!\\])", r"\\\1", path)


def matcher(entries: Iterable[str], state: str = "") -> Callable[[str], bool]:
    """Whether a path is one of these paths or globs, or lies within one."""
    return GitIgnoreSpec.from_lines([_anchored(entry, state) for entry in entries]).match_file


def _anchored(entry: str, state: str) -> str:
    """A plain name means that one path, where a bare glob matches at any depth, as in git."""
    path = entry.strip().removeprefix("./").rstrip("/")
    if path == state:
        return "*"
    return path if path.startswith("*") else "/" + path.removeprefix(f"{state}/")
