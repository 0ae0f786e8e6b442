"""Opens sandboxed working folders, and runs commands in them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Semaphore
from typing import TYPE_CHECKING

from archive.tree import Tree
from dgm.problems.checkout import Checkout
from dgm.workspaces.caches import Caches
from dgm.workspaces.pool import CheckoutPool
from viability.faults import Cancelled, MachineFault, Unavailable
from viability.gpus import lease
from viability.running import Outcome, Running
from viability.sandbox import Box, Policy, Sandbox
from viability.scratch import Scratch

if TYPE_CHECKING:
    from dgm.models.gateway.allowance import Allowance
    from dgm.models.gateway.gateway import Gateway

_SANDBOX_ERRORS = ("bwrap: ", "cannot start ", "setpriv: ")


@dataclass(frozen=True)
class Boxes:
    """A run's sandbox. Commands in progress end when `cancel` is set.

    `scorers` limits the evaluations in progress. `importable` are the folders, within each box's
    working folder, that Python imports from.
    """

    sandbox: Sandbox
    policy: Policy
    scratch: Scratch
    cancel: Event
    pool: CheckoutPool
    scorers: Semaphore
    gateway: Gateway | None = None
    importable: tuple[str, ...] = ()
    allowance: Allowance | None = None
    caches: Caches | None = None

    @contextmanager
    def charged_to(self, attempt: int, purpose: str) -> Iterator[Boxes]:
        """Boxes whose calls to the model share one allowance, and are recorded for this attempt."""
        with self.gateway.allowance(attempt, purpose) if self.gateway else nullcontext() as own:
            yield replace(self, allowance=own)

    @contextmanager
    def in_turn(self, gpus: int) -> Iterator[Boxes]:
        """Boxes for one evaluation, once there is room for it and it has its own GPUs."""
        with self.scorers, lease(gpus, self.cancel) as cards:
            if self.cancel.is_set():
                raise Cancelled
            yield replace(self, policy=replace(self.policy, gpus=cards))

    def warmed(self, caches: Caches) -> Boxes:
        """Boxes in which a variant finds these, which do not count against its disk."""
        limits = replace(self.policy.limits, disk=self.policy.limits.disk + caches.size)
        return replace(self, caches=caches, policy=replace(self.policy, limits=limits))

    def revealing(self, paths: Collection[Path]) -> Boxes:
        """Boxes that also show these secrets."""
        hidden = tuple(path for path in self.policy.hidden if path not in paths)
        return replace(
            self, policy=replace(self.policy, shared=(*self.policy.shared, *paths), hidden=hidden)
        )

    @contextmanager
    def open(
        self, tree: Tree, mounts: Mapping[str, Path], roles: Collection[str]
    ) -> Iterator[Workspace]:
        """A new box whose working folder holds a writable copy of `tree`.

        `roles` say whose code will run in it, which decides whether it can reach the gateway.
        """
        gateway = self.gateway if self.gateway and self.gateway.admits(roles) else None
        policy = self.policy if gateway else replace(self.policy, service=None)
        caches = self.caches if "variant" in roles else None
        with (
            self.scratch.folder() as folder,
            self.pool.checkout(tree, folder / "work") as checkout,
            caches.lent(folder) if caches else nullcontext(),
        ):
            library = gateway.mounts if gateway else {}
            shown, importable = {**mounts, **library}, [*self.importable, *library]
            with self.sandbox.open(policy, folder, shown) as box:
                token = self.allowance.token if self.allowance else ""
                env = gateway.variables(token) if gateway else {}
                env |= python_path(importable, box.workdir, policy.env)
                yield Workspace(self, box, checkout, env, frozenset(shown))

    def rule_out_faults(self, outcome: Outcome) -> None:
        """Raise if a command failed because of the machine. Its own word is not taken for that."""
        self.scratch.check_space(outcome.tail, self.policy.limits.disk)
        if not outcome.ok and outcome.stderr.startswith(_SANDBOX_ERRORS):
            try:
                self.sandbox.check(self.policy)
            except Unavailable as reason:
                raise MachineFault(str(reason)) from reason


def python_path(folders: Sequence[str], workdir: str, env: Mapping[str, str]) -> dict[str, str]:
    """An editable install leads to the user's own copy of the project, so these go before it."""
    paths = [*(f"{workdir}/{folder}" for folder in folders), env.get("PYTHONPATH")]
    return {"PYTHONPATH": ":".join(filter(None, paths))} if folders else {}


@dataclass(frozen=True)
class Workspace:
    """An open box, and the host's view of its working folder."""

    boxes: Boxes
    box: Box
    checkout: Checkout
    env: Mapping[str, str]
    mounted: frozenset[str]

    def start(
        self, argv: Sequence[str], env: Mapping[str, str], timeout: float, output: int = 0
    ) -> Running:
        kept = output or self.boxes.policy.limits.output
        process, allowance = self.box.start(argv, {**self.env, **env}), self.boxes.allowance
        waited = allowance.waited if allowance else None
        return Running(process, timeout, kept, self.boxes.cancel, waited)

    def finish(self, running: Running) -> Outcome:
        outcome = running.finish()
        self.boxes.rule_out_faults(outcome)
        return outcome.without(f"{self.box.workdir}/")

    def shell(
        self, command: str, env: Mapping[str, str], timeout: float, shell: str = "/bin/sh"
    ) -> Outcome:
        return self.run([shell, "-c", command], env, timeout)

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        timeout: float,
        given: str = "",
        output: int = 0,
    ) -> Outcome:
        """`given` is its standard input."""
        with self.start(argv, env, timeout, output) as running:
            running.send(given.encode(errors="surrogateescape"))
            return self.finish(running)

    def relative(self, text: str) -> str:
        """The working folder's path may differ from box to box, and a history must not."""
        return text.replace(f"{self.box.workdir}/", "")
