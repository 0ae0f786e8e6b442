"""A problem, whatever format it was written in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pathspec import GitIgnoreSpec

from archive.records import Failure, Result
from archive.tree import Tree
from dgm.errors import InputError
from dgm.settings import Settings
from dgm.workspaces.checkout import Checkout, Unreadable
from viability.checks import Scope

if TYPE_CHECKING:
    from dgm.scoring.trial import Trial


class Scorer(Protocol):
    @property
    def sources(self) -> Mapping[str, Path]:
        """The files and folders whose content is the scorer's version, by name."""

    @property
    def mounts(self) -> Mapping[str, Path]:
        """What it needs in the variant's box, by name in the working folder."""

    @property
    def refereed(self) -> bool:
        """Whether it runs apart from the variant."""

    @property
    def has_holdout(self) -> bool: ...

    def score(self, trial: Trial) -> Result | Failure:
        """Score a variant that has passed the gate."""


@dataclass(frozen=True)
class Problem:
    """All paths are absolute.

    Attributes:
        path: what the user named, from which the problem can be loaded again.
        folder: the working folder that its commands expect.
        state: the name of the mutable folder within that.
        context: what every box shows read-only, by name in the working folder.
        extras: the other entries that an agent sees. A box shows those that its commands name.
        secrets: what neither agents nor variants may see.
        is_ignored: whether a new path outside the mutable folder is thrown away without blame.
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

    @property
    def root(self) -> Path:
        """The folder that a variant's paths are relative to."""
        return self.folder / self.state

    @cached_property
    def scope(self) -> Scope:
        gate = self.settings.gate
        patterns = [_anchored(entry, self.state) for entry in self.settings.mutable]
        spec = GitIgnoreSpec.from_lines(patterns or ["*"])
        return Scope(spec.match_file, gate.max_files, gate.max_size)

    def seed(self) -> Tree:
        """The mutable folder as it is now."""
        try:
            seed = Checkout(self.root).read(self.scope.excess)
        except Unreadable as reason:
            raise InputError(f"{self.root} cannot be the seed: it {reason}") from None
        if seed.entries and not any(self.scope.is_mutable(path) for path, _ in seed.files()):
            listed = ", ".join(self.settings.mutable)
            raise InputError(f"no file in {self.root} matches what is listed as mutable: {listed}")
        return seed

    def placed(self, variant: Tree) -> Tree:
        """A working folder that holds only this variant."""
        return Tree({self.state: variant})

    def mounts_for(self, *commands: str | None) -> dict[str, Path]:
        """What a box that runs these commands shows."""
        words = set(re.split(r"""[\s/;&|<>()'"=]+""", " ".join(filter(None, commands))))
        return {**{n: path for n, path in self.extras.items() if n in words}, **self.context}


def _anchored(entry: str, state: str) -> str:
    """A plain name means that one path, where a bare glob matches at any depth, as in git."""
    path = entry.strip().removeprefix("./").rstrip("/")
    if path == state:
        return "*"
    return path if path.startswith("*") else "/" + path.removeprefix(f"{state}/")
