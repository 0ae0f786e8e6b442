"""A variant's sandbox with a copy of the parent in it, for a model to work in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from archive.records import Failure
from archive.tree import Tree
from dgm.engine.brief import Brief
from dgm.mutators import briefs
from dgm.mutators.self_rewrite import ARCHIVE
from dgm.problems.checkout import Unreadable
from dgm.problems.problem import Problem, gate_commands
from dgm.text import excerpt
from dgm.workspaces.boxes import Boxes, Workspace
from dgm.workspaces.packages import with_packages

MAX_OUTPUT = 16_000
"""A model is shown this many characters of a command's output."""
_FROM_INPUT = """\
exec 2>&1; file=${TMPDIR:-/tmp}/.command; export DGM_KEEP=${TMPDIR:-/tmp}/keep
mkdir -p "$DGM_KEEP"; cat >"$file" && exec "$0" "$file"
"""
"""A command goes through a file, since an argument cannot be as long as a source file can.

$DGM_KEEP starts empty, as the parent may have left files there that the scorer gave it.
"""


class Shells:
    """Opens shells for a problem. `boxes` gives the sandbox once its build caches are warm."""

    def __init__(self, problem: Problem, boxes: Callable[[], Boxes], cold: Boxes) -> None:
        self._problem, self._boxes = problem, boxes
        self._archives = briefs.ArchiveFolders(cold.scratch)

    @contextmanager
    def open(self, parent: Tree, brief: Brief, seed: int) -> Iterator[Shell]:
        boxes, problem, settings = self._boxes(), self._problem, self._problem.settings
        is_guarded = boxes.sandbox.name in ("bwrap", "docker")
        with (
            boxes.charged_to(brief.attempt, "shell") as charged,
            boxes.scratch.folder() as folder,
            self._archives.lent(brief, folder / "archive", is_guarded) as archive,
            ExitStack() as box,
        ):
            named = problem.mounts_for(*gate_commands(settings), settings.suite.agent)
            mounts = {**problem.for_search(named), ARCHIVE: archive}

            def open_box(tree: Tree) -> Workspace:
                box.close()
                placed = with_packages(problem.placed(tree), mounts)
                return box.enter_context(charged.open(*placed, ["variant"]))

            yield Shell(problem, parent, open_box, seed)


class Shell:
    """Runs a model's commands one after another. Files last from each to the next."""

    def __init__(
        self, problem: Problem, parent: Tree, open_box: Callable[[Tree], Workspace], seed: int
    ) -> None:
        self._problem, self._open_box, self._seed = problem, open_box, seed
        self.start_from(parent)

    def start_from(self, tree: Tree) -> None:
        """Begin again in a new box that holds this variant."""
        self._start, self._workspace = tree, self._open_box(tree)
        self._laid = self._workspace.checkout.tree

    def run(self, command: str) -> str:
        """Run a command, and return what to tell the model of it."""
        workspace, problem = self._workspace, self._problem
        env = {"DGM_SEED": str(self._seed), "DGM_ARCHIVE": f"{workspace.box.workdir}/{ARCHIVE}"}
        argv, timeout = ["/bin/sh", "-c", _FROM_INPUT, problem.shell], problem.settings.gate.timeout
        outcome = workspace.run(argv, env, timeout, command)
        said = excerpt(workspace.relative(outcome.output), MAX_OUTPUT) or "(no output)"
        if outcome.breach:  # A box need not start another command after one was killed.
            kept = self.variant()
            self.start_from(kept if isinstance(kept, Tree) else self._start)
            lost = "" if isinstance(kept, Tree) else f", and your edits are lost: {kept.reason}"
            return f"{said}\n[It {outcome.cause}. The sandbox is new{lost}.]"
        return said if outcome.ok else f"{said}\n[It {outcome.cause}.]"

    def variant(self) -> Tree | Failure:
        """Read the variant as it is now. Whatever was done outside its mutable files is dropped."""
        problem, workspace = self._problem, self._workspace
        prefix, is_mutable = problem.prefix, problem.scope.is_mutable

        def is_ignored(path: str) -> bool:
            if path.rstrip("/") in workspace.mounted or not path.startswith(prefix):
                return True
            is_fixed = not (path.endswith("/") or is_mutable(path.removeprefix(prefix)))
            return is_fixed or (not prefix and problem.is_ignored(path))

        try:
            after = workspace.checkout.read(problem.scope.excess, is_ignored)
        except Unreadable as reason:
            return Failure("scope", f"the child {reason}")
        change = {
            p.removeprefix(prefix): f
            for p, f in self._laid.diff(after).items()
            if p.startswith(prefix)
        }
        return self._start.apply({path: file for path, file in change.items() if is_mutable(path)})
