"""One evaluation in progress: the variant's box, and the log and the trace of what ran in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from archive.records import Failure, Purpose
from archive.tree import Tree
from dgm.engine.jobs import TrialJob
from dgm.evaluation.advice import advice_for
from dgm.problems.problem import Problem, gate_commands, names_within
from dgm.workspaces.boxes import Boxes, Workspace
from dgm.workspaces.imprints import Imprint
from dgm.workspaces.kept import KEEP, KeptFolder
from dgm.workspaces.packages import with_packages
from viability.running import OUTPUT_KEPT, Clip, Outcome

HARNESS_MOUNT = {".dgm-harness": Path(__file__).with_name("box")}

GATE_SEED = 1_618_033_988
"""The gate's commands find this in DGM_SEED, so that what they print or build is comparable."""

T = TypeVar("T")


class VariantBox:
    """A variant's sandbox, which opens on first use, so that only reading files needs none.

    Until then, a task may add folders `beside` the variant, and host paths to be `shown`. If it
    has an `imprint`, the box starts as the gate once left another box of this variant.
    """

    def __init__(self, problem: Problem, boxes: Boxes, job: TrialJob, held: ExitStack) -> None:
        self.problem, self.boxes, self.job = problem, boxes, job
        self.env: Mapping[str, str] = {"DGM_SEED": str(job.seed)}
        self.log = Clip(2 * OUTPUT_KEPT)
        self.trace = Clip(2 * OUTPUT_KEPT)
        self.checks = Clip(OUTPUT_KEPT)
        """What a task's tests printed. A mutator reads it only for a task that teaches."""
        self.beside: dict[str, Tree] = {}
        self.shown: dict[str, Path] = {}
        self.wrapper: Sequence[str] = ()
        self.outcomes: dict[str, Outcome] = {}
        self.imprint: Imprint | None = None
        self.kept = KeptFolder(job.inherited, problem.scope)
        self._open, self._held = ExitStack(), held
        self._workspace: Workspace | None = None
        self._built = False

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            placed = self.problem.placed_for_trial(self.job.tree)
            placed = Tree({**placed.entries, **self.beside}) if self.beside else placed
            placed, mounts = with_packages(placed, self.mounts)
            roles = ["variant"] if self.problem.scorer.refereed else ["variant", "scorer"]
            boxes = self.boxes.revealing(self.held_out) if self.held_out else self.boxes
            place = self.imprint.place if self.imprint else None
            opened = self._open.enter_context(boxes.open(placed, mounts, roles, place))
            env = {**opened.env, "DGM_KEEP": f"{opened.box.workdir}/{KEEP}"}
            self._workspace = replace(opened, env=env, wrapper=self.wrapper)
            if self.imprint:
                self.imprint.lay(self._workspace)
            self.kept.lay(opened.checkout.folder)
        return self._workspace

    def holding(self, context: AbstractContextManager[T]) -> T:
        """Enter a context that ends with the evaluation, after the last box has closed."""
        return self._held.enter_context(context)

    def close(self) -> None:
        """Destroy the box. Another opens if the variant is needed again."""
        self._workspace, self._built = None, False
        with self._open:
            if self.job.purpose is not Purpose.HOLDOUT:
                self.kept.gather()

    def build(self) -> Failure | None:
        """Run the compile command, once for each box that does not start with its result."""
        built, self._built = self._built or bool(self.imprint), True
        command = None if built else self.problem.settings.gate.compile
        return self.require("compile", "the compile command", command)

    def require(self, stage: str, subject: str, command: str | None) -> Failure | None:
        """Run a command of the gate, if there is one."""
        if not command:
            return None
        timeout = self.problem.settings.gate.timeout
        outcome = self.workspace.shell(command, self.gate_env, timeout, self.problem.shell)
        self.record(stage, outcome)
        self.kept.undo()
        return None if outcome.ok else Failure(stage, outcome.explain(subject))

    def advised(self, failure: Failure) -> Failure:
        """Add advice to a failure of the seed's code, which may be the sandbox's doing."""
        if self.job.attempt or failure.stage not in ("compile", "smoke", "same", "score"):
            return failure
        advice = advice_for(self.problem, self.boxes.policy, f"{self.log}\n{failure.reason}")
        return Failure(failure.stage, f"{failure.reason}\n{advice}") if advice else failure

    def record(self, heading: str, outcome: Outcome, is_own: bool = False) -> None:
        """Log a command's output. The variant's own also joins the trace, which mutators read."""
        if self.wrapper:  # Only an audit reads them, and a referee may run thousands.
            self.outcomes[heading] = outcome
        if outcome.output and is_own:
            self.trace.add(f"{outcome.output}\n".encode(errors="replace"))
        if outcome.output and heading.startswith("the tests"):
            self.checks.add(f"{outcome.output}\n".encode(errors="replace"))
        if outcome.output:
            self.log.add(f"--- {heading}\n{outcome.output}\n".encode(errors="replace"))

    @property
    def gate_env(self) -> Mapping[str, str]:
        return {**self.env, "DGM_SEED": str(GATE_SEED)}

    @property
    def held_out(self) -> tuple[Path, ...]:
        """The held-out files that this box shows. Only a box of the final test shows any."""
        return self.problem.held_out if self.job.purpose is Purpose.HOLDOUT else ()

    @property
    def mounts(self) -> dict[str, Path]:
        settings, scorer = self.problem.settings, self.problem.scorer
        shown = self.problem.mounts_for(*gate_commands(settings), settings.suite.agent) | self.shown
        shown |= names_within(self.problem.folder, self.held_out)
        harness = HARNESS_MOUNT if scorer.module else {}
        shown = {**shown, **({} if scorer.refereed else scorer.mounts), **harness}
        return shown if self.job.purpose is Purpose.HOLDOUT else self.problem.for_search(shown)


@contextmanager
def open_variant_box(problem: Problem, boxes: Boxes, job: TrialJob) -> Iterator[VariantBox]:
    with (
        boxes.for_evaluation(problem.settings.sandbox.gpus) as admitted,
        admitted.charged_to(job.attempt, job.purpose.value) as charged,
        ExitStack() as held,
        closing(VariantBox(problem, charged, job, held)) as variant,
    ):
        yield variant
