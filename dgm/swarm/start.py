"""`dgm evaluate` and `dgm serve`: the engine on a problem, with an inbox in place of a mutator."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from dgm import plugins
from dgm.assembly import assemble
from dgm.engine import folder, sitting
from dgm.engine.interrupts import between_steps
from dgm.engine.loop import Parts
from dgm.engine.workers import Workers
from dgm.errors import InputError
from dgm.launch import judging_notes, origin_notes, review_changes
from dgm.problems import load_problem
from dgm.swarm import journal as journals
from dgm.swarm.clone import Clone
from dgm.swarm.evaluator import Branches, Channel, Evaluator
from dgm.swarm.journal import Journal
from dgm.swarm.layout import find_layout

RUN = "swarm"
"""The run's folder under the problem's `.dgm/`, unless another is named."""

Opener = Callable[[Journal], AbstractContextManager[Channel | None]]

log = logging.getLogger("dgm")


class Swarm:
    """A problem and its clone, checked before any run is made."""

    def __init__(
        self, path: Path, out: Path | None, push: bool, settings: Mapping[str, Any]
    ) -> None:
        path = path.absolute()
        self.run = out or (path if path.is_dir() else path.parent) / folder.HOME / RUN
        # Proposals come in no fixed order, so a window would have nothing to repeat.
        self._overrides = {**_stored_overrides(self.run), **settings, "search.window": None}
        self.problem = problem = load_problem(path, self._overrides)
        if problem.described_scope:
            raise InputError("the scope is prose; list paths, as in `scope: src/parser.py, lib/`")
        for inside in (problem.root, *problem.context.values(), *problem.secrets):
            if problem.state and self.run.resolve().is_relative_to(inside.resolve()):
                raise InputError(f"the run cannot be kept inside {inside}; name another --out")
        self.clone = Clone(find_layout(problem), push)

    def score_baseline(self, accept_changes: bool) -> None:
        if self.clone.push:
            self._reach_origin()
        self._sit(lambda journal: nullcontext(), None, accept_changes)

    def evaluate(self, interval: float | None, accept_changes: bool) -> None:
        """Judge origin's branches: those that are there now, or with an `interval`, for ever."""
        self.judge(lambda j: nullcontext(Branches(self.clone, j)), interval, accept_changes)

    def judge(self, channel: Opener, interval: float | None, accept_changes: bool) -> None:
        self._reach_origin()
        self._sit(channel, interval, accept_changes)

    def origin(self) -> str:
        if not (address := self.clone.git.answer("remote", "get-url", "origin")):
            raise InputError(
                "the repository has no remote `origin`, where proposals arrive. "
                "Add it with `git remote add origin URL`, and push."
            )
        return address

    def _reach_origin(self) -> None:
        self.origin()
        self.clone.look()

    def _sit(self, open_channel: Opener, interval: float | None, accept_changes: bool) -> None:
        problem, settings, tip = self.problem, self.problem.settings, self.clone.tip()
        with ExitStack() as stack:
            ledger = stack.enter_context(self._open_run(tip))
            journal = stack.enter_context(_journal_of(self.run, ledger))
            assembly = stack.enter_context(assemble(problem, self.run))
            judge, boxes = assembly.judge(), assembly.boxes
            assembly.models.check_budget()
            ledger.add_notes(
                {
                    **origin_notes(problem, self._overrides),
                    **review_changes(ledger, problem, judge, accept_changes),
                    **judging_notes(assembly),
                }
            )
            log.info("Run: %s", self.run)
            self._warn(tip)
            channel = stack.enter_context(open_channel(journal))
            evaluator = Evaluator(problem, ledger, self.clone, journal, channel, interval)
            strategy = plugins.strategy_from(settings.search.strategy)
            parts = Parts(strategy, evaluator, judge, assembly.models.meter)
            executor = Workers.threads(settings.search.workers)
            with between_steps(evaluator.tend) as watch:
                sitting.sit(ledger, settings, parts, executor, boxes.cancel, watch)
            evaluator.finish()

    def _open_run(self, tip: str) -> AbstractContextManager[Ledger]:
        """The seed is what proposers see: the base branch, and not the working tree."""
        if folder.is_run(self.run):
            return folder.reopened_run(self.run)
        seed, layout = self.clone.contents.variant(tip), self.clone.layout
        if not seed.entries:
            raise InputError(f"{layout.base} holds no file in {layout.root}; commit and push them")
        if self.run.parent.name == folder.HOME:
            self.run.parent.mkdir(parents=True, exist_ok=True)
            (self.run.parent / ".gitignore").write_text("*\n")
        notes = {**origin_notes(self.problem, self._overrides), "swarm": True}
        fill = partial(sitting.begin, settings=self.problem.settings, seed=seed, notes=notes)
        return folder.new_run(self.run, fill)

    def _warn(self, tip: str) -> None:
        self.clone.warn_of_history(tip)
        if not self.problem.scorer.refereed:
            log.warning(
                "Variants run beside the scorer, so a proposal can forge its score, or spell out "
                "what it has read in it. Use the refereed form, `def score(variant):`."
            )
        if not self.clone.push:
            log.info("Results go to this clone's branches only. To publish them, pass --push.")


def _stored_overrides(run: Path) -> dict[str, Any]:
    if not folder.is_run(run):
        return {}
    with closing(folder.open_ledger(run)) as ledger:
        if not ledger.note("swarm"):
            raise InputError(f"{run} is not a swarm's run; use `dgm resume`, or name another --out")
        return dict(ledger.note("overrides"))


@contextmanager
def _journal_of(run: Path, ledger: Ledger) -> Iterator[Journal]:
    """Like the run itself, it is removed if the input proves bad before the seed is scored."""
    try:
        with closing(Journal(run)) as journal:
            yield journal
    except InputError:
        if not ledger.elapsed():
            (run / journals.FILE).unlink()
        raise
