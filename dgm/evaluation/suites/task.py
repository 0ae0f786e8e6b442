"""A task of a suite, whatever its format, and what one trial of it gives."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from archive.records import Failure
from archive.tree import Tree
from dgm.evaluation.variant_box import VariantBox
from dgm.settings.schema import Settings
from dgm.workspaces.boxes import Workspace
from viability.running import Outcome

TASK_DIR = "task"


class Solver(Enum):
    """The last two prove a task: one must pass it, and the other must not."""

    AGENT = "agent"
    REFERENCE = "reference"
    NOBODY = "untouched"


@dataclass(frozen=True)
class Graded:
    """`agent` is how the agent's command ended."""

    score: float
    agent: Outcome | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Task(ABC):
    """`text` is what the agent is told."""

    id: str
    text: str

    @property
    def has_reference(self) -> bool:
        return True

    @property
    def identity(self) -> str:
        """Tasks that share it are held out together."""
        return self.id

    def is_held_out(self, share: float) -> bool:
        """It depends on no other task, so adding some moves none."""
        drawn = hashlib.sha256(self.identity.encode(errors="backslashreplace")).digest()
        return int.from_bytes(drawn[:8]) < share * 2**64

    def obstacle(self, settings: Settings) -> str | None:
        """Why it cannot run, as far as that shows without running anything."""
        return None

    def prepare(self, variant: VariantBox) -> None:  # noqa: B027 - most need nothing
        """Get its images, or raise Unavailable."""

    @abstractmethod
    def trial(self, variant: VariantBox, solver: Solver) -> Graded | Failure:
        """A Failure holds nothing that the tests printed, since mutators read it."""


@dataclass(frozen=True)
class Unusable(Task):
    """Something that was meant as a task, and cannot be read as one."""

    reason: str

    def obstacle(self, settings: Settings) -> str:
        return self.reason

    def trial(self, variant: VariantBox, solver: Solver) -> Failure:
        return Failure("score", self.reason)


def run_agent_on(variant: VariantBox, text: str, starter: Tree) -> Outcome | Failure:
    """In the variant's own box, on a folder that begins as `starter`."""
    variant.beside[TASK_DIR] = starter
    if failure := variant.build():
        return failure
    argv = ["/bin/sh", "-c", str(variant.problem.settings.suite.agent)]
    workspace = variant.workspace
    return run_agent(variant, text, workspace, argv, f"{workspace.box.workdir}/{TASK_DIR}")


def run_agent(
    variant: VariantBox,
    text: str,
    workspace: Workspace,
    argv: Sequence[str],
    folder: str,
    timeout: float | None = None,
) -> Outcome:
    env = {**variant.env, "DGM_TASK_DIR": folder}
    outcome = workspace.run(argv, env, timeout or variant.problem.settings.score.timeout, text)
    variant.record("the agent", outcome, is_own=True)
    return outcome
