"""What the scorers of all formats have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from archive.records import Failure, Purpose, Result
from dgm.problems.version import ScorerVersion
from dgm.settings.schema import ScoreSettings
from viability.running import Outcome


class Scoring(Protocol):
    """What a scorer may do with a variant that has passed the gate."""

    settings: ScoreSettings
    purpose: Purpose

    def call(self, function: str) -> Any:
        """What a function of the scorer's `module` returns, as JSON, or else a Failure."""

    def run(self, command: str) -> Outcome | Failure:
        """Run a shell command in the variant's box. It fails unless it exits with 0."""

    def failure(self, reason: str) -> Failure:
        """A failure of the `score` stage, with advice if the sandbox may be to blame."""

    def warn(self, warning: str) -> None:
        """Tell the problem's author something."""


@dataclass(frozen=True, kw_only=True)
class Scorer(ABC):
    """Each format adds its way to `score`.

    Attributes:
        sources: the files and folders whose content is its version, by name.
        terms: hashes, by name, of the rest of its version: what a run has its own copy of.
        mounts: what it needs in its box, which is the variant's too unless it is refereed.
        module: the Python module among those that holds its functions.
        refereed: whether it runs apart from the variant.
        has_tasks: whether it has `tasks` and `trial`, which then stand in for `score`.
    """

    sources: Mapping[str, Path]
    terms: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    module: str | None = None
    refereed: bool = False
    has_holdout: bool = False
    has_tasks: bool = False

    def version(self) -> ScorerVersion:
        return ScorerVersion(self.sources, self.terms)

    @abstractmethod
    def score(self, scoring: Scoring) -> Result | Failure:
        """Score a variant that has passed the gate."""
