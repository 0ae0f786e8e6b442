"""One evaluation in progress: the variant's box, and the log and the trace of what ran in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from archive.records import Failure
from archive.tree import Tree
from dgm.engine.jobs import TrialJob
from dgm.evaluation.advice import advice_for
from dgm.problems.problem import Problem
from dgm.workspaces.boxes import Boxes, Workspace
from dgm.workspaces.packages import with_packages
from viability.running import Clip, Outcome

HARNESS_MOUNT = {".dgm-harness": Path(__file__).with_name("box")}


class VariantBox:
    """The box opens when it is first needed, so a variant that is only read costs none.

    Until then, a task may add folders `beside` the variant, and host paths to be `shown`.
    """

    def __init__(self, problem: Problem, boxes: Boxes, job: TrialJob) -> None:
        self.problem, self.boxes, self.job = problem, boxes, job
        self.env: Mapping[str, str] = {"DGM_SEED": str(job.seed)}
        self.log = Clip(2 * problem.settings.sandbox.output)
        self.trace = Clip(2 * problem.settings.sandbox.output)
        self.beside: dict[str, Tree] = {}
        self.shown: dict[str, Path] = {}
        self._open = ExitStack()
        self._workspace: Workspace | None = None
        self._built = False

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            placed = self.problem.placed(self.job.tree)
            placed = placed.apply(self.problem.stand_ins) if self.problem.stand_ins else placed
            placed = Tree({**placed.entries, **self.beside}) if self.beside else placed
            placed, mounts = with_packages(placed, self.mounts)
            roles = ["variant"] if self.problem.scorer.refereed else ["variant", "scorer"]
            self._workspace = self._open.enter_context(self.boxes.open(placed, mounts, roles))
        return self._workspace

    def close(self) -> None:
        """Destroy the box. Another opens if the variant is needed again."""
        self._workspace, self._built = None, False
        self._open.close()

    def build(self) -> Failure | None:
        """Run the compile command, once for each box."""
        built, self._built = self._built, True
        command = None if built else self.problem.settings.gate.compile
        return self.require("compile", "the compile command", command)

    def require(self, stage: str, subject: str, command: str | None) -> Failure | None:
        """Run a command of the gate, if there is one."""
        if not command:
            return None
        timeout = self.problem.settings.gate.timeout
        outcome = self.workspace.shell(command, self.env, timeout, self.problem.shell)
        self.record(stage, outcome)
        return None if outcome.ok else Failure(stage, self.explain(subject, outcome))

    def explain(self, subject: str, outcome: Outcome) -> str:
        return self.advised(outcome.explain(subject))

    def advised(self, reason: str) -> str:
        """A failure of the seed is the user's to fix, and may be the sandbox's doing."""
        advice = (
            None
            if self.job.attempt
            else advice_for(self.problem, self.boxes.policy, f"{self.log}\n{reason}")
        )
        return f"{reason}\n{advice.text}" if advice else reason

    def record(self, heading: str, outcome: Outcome, is_own: bool = False) -> None:
        """Only what `is_own` to the variant, and so cannot quote the scorer, joins the trace."""
        if outcome.output and is_own:
            self.trace.add(f"{outcome.output}\n".encode(errors="replace"))
        if outcome.output:
            self.log.add(f"--- {heading}\n{outcome.output}\n".encode(errors="replace"))

    @property
    def mounts(self) -> dict[str, Path]:
        settings, scorer = self.problem.settings, self.problem.scorer
        commands = settings.gate.compile, settings.gate.smoke, settings.suite.agent
        shown = self.problem.mounts_for(*commands) | self.shown
        harness = HARNESS_MOUNT if scorer.module else {}
        return {**shown, **({} if scorer.refereed else scorer.mounts), **harness}


@contextmanager
def open_variant_box(problem: Problem, boxes: Boxes, job: TrialJob) -> Iterator[VariantBox]:
    with (
        boxes.in_turn(problem.settings.sandbox.gpus) as admitted,
        admitted.charged_to(job.attempt, job.purpose.value) as charged,
        closing(VariantBox(problem, charged, job)) as variant,
    ):
        yield variant
