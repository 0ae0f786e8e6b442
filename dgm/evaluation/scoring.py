"""Runs a scorer's functions and commands, in the variant's box or in one of their own."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from archive.records import Failure
from archive.tree import Tree
from dgm.evaluation.referee import HARNESS, MAX_MESSAGE, MAX_OUTPUT, VariantSide
from dgm.evaluation.variant_box import HARNESS_MOUNT, VariantBox
from dgm.workspaces.boxes import Workspace
from viability.faults import MachineFault
from viability.running import Outcome


class SandboxedScoring:
    def __init__(self, variant: VariantBox) -> None:
        self._variant, self._problem = variant, variant.problem
        self.settings, self.purpose = variant.problem.settings.score, variant.job.purpose
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)

    def failure(self, reason: str) -> Failure:
        reason = self._variant.workspace.relative(reason)
        return Failure("score", self._variant.advised(reason))

    def run(self, command: str) -> Outcome | Failure:
        variant, argv = self._variant, [self._problem.shell, "-c", command]
        outcome = variant.workspace.run(argv, variant.env, self.settings.timeout, output=MAX_OUTPUT)
        variant.record("run", outcome, is_own=True)
        if outcome.ok:
            return outcome
        return Failure("score", variant.explain("the run command", outcome))

    def call(self, function: str) -> Any:
        return self._call(function, "refereed" if self._problem.scorer.refereed else "shared")

    def trial(self, task: object) -> Any:
        return self._call("trial", "trial", f"task {json.dumps(task)}\n")

    def list_tasks(self) -> Any:
        """The tasks and the held-out tasks, or else a Failure."""
        return self._call("tasks", "list")

    def _call(self, function: str, form: str, first: str = "") -> Any:
        variant, scorer, timeout = self._variant, self._problem.scorer, self.settings.timeout
        with self._scorers_workspace() as workspace:
            argv = [workspace.box.python, *HARNESS, "score", str(scorer.module), function, form]
            with (
                workspace.start(argv, variant.env, timeout) as running,
                closing(VariantSide(variant, timeout)) as side,
            ):
                running.send(first.encode())
                while True:
                    verb, _, text = (running.receive(MAX_MESSAGE) or b"").partition(b" ")
                    if verb == b"printed":
                        variant.trace.add(text.replace(b"\0", b"\n").removesuffix(b"\n"))
                    elif scorer.refereed and verb in VariantSide.VERBS:
                        running.send(side.answer(verb, text))
                    else:
                        break
                if verb == b"error":  # The kernel may have refused it something, at a limit.
                    running.look_now()
                outcome = workspace.finish(running)
        variant.record(function, outcome)
        if not outcome.ok or not verb:
            return Failure("score", f"scoring {outcome.cause}" + " and gave no result" * outcome.ok)
        if side.unanswered_breach:
            return Failure("score", f"the variant {side.unanswered_breach}")
        try:
            said = json.loads(text)
        except (ValueError, RecursionError):
            return Failure("score", "the scorer's result was garbled")
        if verb == b"fault" and scorer.refereed:
            raise MachineFault(f"the scorer reports a fault: {str(said)[:2000]}")
        if verb != b"value":
            reason = workspace.relative(str(said)[:4000])
            return Failure("score", variant.advised(reason))
        return said

    def _scorers_workspace(self) -> AbstractContextManager[Workspace]:
        """A referee's box also shows the data that the links in `scoring/` lead to."""
        problem, scorer = self._problem, self._problem.scorer
        if not scorer.refereed:
            return nullcontext(self._variant.workspace)
        linked = [p for p in problem.secrets if p not in scorer.sources.values() and p.exists()]
        boxes = self._variant.boxes.revealing(linked)
        return boxes.open(Tree(), {**scorer.mounts, **HARNESS_MOUNT}, ["scorer"])
