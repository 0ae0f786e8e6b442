"""One evaluation in progress: the variant's box, and the log of what ran in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from archive.records import Failure
from dgm.engine.jobs import EvaluationJob
from dgm.problems.problem import Problem
from dgm.workspaces.boxes import Bench, Boxes
from viability.running import Clip, Outcome


class Trial:
    """The box opens when it is first needed, so a variant that is only read costs none."""

    def __init__(self, problem: Problem, boxes: Boxes, job: EvaluationJob) -> None:
        self.problem, self.boxes, self.job = problem, boxes, job
        self.env: Mapping[str, str] = {"DGM_SEED": str(job.seed)}
        self.log = Clip(2 * problem.settings.sandbox.output)
        self._open = ExitStack()
        self._bench: Bench | None = None
        self._built = False

    @property
    def bench(self) -> Bench:
        if self._bench is None:
            placed = self.problem.placed(self.job.tree)
            roles = ["variant"] if self.problem.scorer.refereed else ["variant", "scorer"]
            self._bench = self._open.enter_context(self.boxes.open(placed, self._mounts(), roles))
        return self._bench

    def close(self) -> None:
        """Destroy the box. Another opens if the variant is needed again."""
        self._bench, self._built = None, False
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
        outcome = self.bench.shell(command, self.env, self.problem.settings.gate.timeout)
        self.record(stage, outcome)
        return None if outcome.ok else Failure(stage, outcome.explain(subject))

    def record(self, heading: str, outcome: Outcome) -> None:
        if outcome.output:
            self.log.add(f"--- {heading}\n{outcome.output}\n".encode(errors="replace"))

    def _mounts(self) -> dict[str, Path]:
        gate = self.problem.settings.gate
        return {**self.problem.mounts_for(gate.compile, gate.smoke), **self.problem.scorer.mounts}


@contextmanager
def trying(problem: Problem, boxes: Boxes, job: EvaluationJob) -> Iterator[Trial]:
    with (
        boxes.charged_to(job.attempt, job.purpose.value) as charged,
        closing(Trial(problem, charged, job)) as trial,
    ):
        yield trial
