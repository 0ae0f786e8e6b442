"""Tasks that are a folder of code. The tests run in a box where the agent has never been."""

from __future__ import annotations

import json
import re
import secrets
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from archive.records import Failure
from archive.tree import File, Tree
from dgm.errors import InputError
from dgm.evaluation.referee import MAX_OUTPUT
from dgm.evaluation.suites.records import Record
from dgm.evaluation.suites.task import TASK_DIR, Graded, Solver, Task, run_agent_on
from dgm.evaluation.variant_box import VariantBox
from dgm.problems.checkout import Checkout, Unreadable
from dgm.workspaces.packages import with_packages
from viability.checks import Scope

TEST_SECONDS = 180
"""As in Aider's benchmark."""
_LIMIT = Scope(bool, max_files=100_000, max_size=256 << 20)
_NEVER_KEPT = (".*", "node_modules/", "/target/", "/build/", "conftest.py", "pytest.ini")
"""What builds leave behind, and what would steer a test runner."""


@dataclass(frozen=True)
class Layout:
    """How a task is set out and tested. Paths are within its folder.

    Attributes:
        fixed: is laid over any solution: the tests, and the files that may not change.
        command: passes with status 0, if its output also matches all of `proofs`. So a solution
            that ends the process early passes nothing. It gets `given` on standard input.
        dropped: patterns for more new files that are no part of a solution.
        libraries: host folders to show beside the task's, by name.
    """

    starter: Tree
    reference: Mapping[str, File]
    fixed: Mapping[str, File]
    command: str
    proofs: Sequence[str] = ()
    given: str = ""
    dropped: Sequence[str] = ()
    name: str = TASK_DIR
    libraries: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Program(Task):
    @abstractmethod
    def layout(self) -> Layout:
        """It is read for each trial, so that listing is quick and a large suite needs no memory."""

    def trial(self, variant: VariantBox, solver: Solver) -> Graded | Failure:
        layout = self.layout()
        if solver is not Solver.AGENT:
            change = layout.reference if solver is Solver.REFERENCE else {}
            return Graded(_tested(layout.starter.apply(change), layout, variant))
        variant.shown = dict(layout.libraries)
        if isinstance(agent := run_agent_on(variant, self.text, layout.starter), Failure):
            return agent
        try:
            solution = _solution(variant.workspace.checkout, layout)
        except Unreadable as reason:
            return Failure("score", f"the solution {reason}")
        variant.close()
        return Graded(_tested(solution, layout, variant), agent)


def _solution(checkout: Checkout, layout: Layout) -> Tree:
    is_dropped = GitIgnoreSpec.from_lines([*_NEVER_KEPT, *layout.dropped]).match_file

    def is_ignored(path: str) -> bool:
        top, _, inner = path.partition("/")
        return top != TASK_DIR or bool(inner and is_dropped(inner))

    folder = checkout.read(_LIMIT.excess, is_ignored).entry(TASK_DIR)
    return folder if isinstance(folder, Tree) else Tree()


def _tested(solution: Tree, layout: Layout, variant: VariantBox) -> float:
    placed = Tree({layout.name: solution.apply(layout.fixed)})
    work, mounts = with_packages(placed, layout.libraries)
    script = f"cd {shlex.quote(layout.name)} || exit\nexec 2>&1\n{layout.command}"
    with variant.boxes.open(work, mounts, ()) as workspace:
        argv, env = ["/bin/sh", "-c", script], {"PYTHON": workspace.box.python}
        outcome = workspace.run(argv, env, TEST_SECONDS, layout.given, MAX_OUTPUT)
    variant.record(f"the tests {outcome.cause}", outcome)
    return float(outcome.ok and all(re.search(p, outcome.stdout, re.M) for p in layout.proofs))


def files_in(folder: Path, but: str = "") -> Tree:
    """`but` is a folder within it to leave out."""
    if not folder.is_dir():
        return Tree()
    try:
        return Checkout(folder).read(_LIMIT.excess, f"{but}/".__eq__)
    except Unreadable as reason:
        raise InputError(f"{folder} {reason}") from None


@dataclass(frozen=True)
class HumanEval(Program):
    prompt: str
    body: str | None
    checks: str

    @property
    def has_reference(self) -> bool:
        return self.body is not None

    def layout(self) -> Layout:
        """The word is drawn afresh, so that no solution can know it beforehand."""
        word = secrets.token_hex(8)
        program = f"exec(open('solution.py', 'rb').read())\n{self.checks}\nprint({word!r})\n"
        starter, whole = (
            {"solution.py": File(text.encode(errors="replace"))}
            for text in (self.prompt, self.prompt + (self.body or ""))
        )
        run = '"$PYTHON" -c "import sys; exec(sys.stdin.read(), dict(__name__=\'solution\'))"'
        return Layout(Tree(starter), whole, {}, run, [word], program)


def read_humaneval(record: Record) -> HumanEval:
    name, prompt, entry, test = map(record.text, ("task_id", "prompt", "entry_point", "test"))
    text = f"Complete the function {entry} in solution.py:\n\n{prompt}"
    body = record.fields.get("canonical_solution")
    checks = f"{test}\ncheck({entry})"
    return HumanEval(name, text, prompt, body if isinstance(body, str) else None, checks)


@dataclass(frozen=True)
class PlainFolder(Program):
    """It holds instructions.md, starter/, tests/, perhaps solution/, and task.json."""

    folder: Path
    command: str

    @property
    def has_reference(self) -> bool:
        return (self.folder / "solution").is_dir()

    def layout(self) -> Layout:
        starter, solution, tests = (
            files_in(self.folder / n) for n in ("starter", "solution", "tests")
        )
        return Layout(starter, dict(solution.files()), dict(tests.files()), self.command)


def read_folder(name: str, folder: Path) -> PlainFolder:
    try:
        command = str(json.loads((folder / "task.json").read_bytes())["test"])
    except (ValueError, KeyError, TypeError):
        raise InputError('its task.json must hold {"test": "COMMAND"}') from None
    return PlainFolder(name, (folder / "instructions.md").read_text("utf-8-sig"), folder, command)
