"""The one place where a run is put together, for every way in."""

from __future__ import annotations

import logging
import platform
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from archive.records import Mutation
from archive.state import RuleError
from archive.tree import Tree
from dgm import folders
from dgm.engine.engine import Engine
from dgm.engine.steering import Adjustment, entries_of, unused_offers
from dgm.errors import InputError, RunError
from dgm.execution.driver import Driver, Proposals, Watcher
from dgm.execution.interrupts import between_steps
from dgm.execution.novelty import with_novelty
from dgm.execution.workers import Parts, Workers
from dgm.results.overview import save_overview
from dgm.results.run import Run, open_run
from dgm.runs import changes
from dgm.runs.intake import Intake
from dgm.runs.notify import notify
from dgm.settings.differences import differences
from dgm.settings.schema import Settings
from dgm.settings.strategies import make_strategy, newest_is, own_part, strategy_of, versioned
from dgm.text import counted
from viability.faults import MachineFault
from viability.limits import Poll

OVERVIEW_PAUSE = 10.0
"""Seconds, or more if it would otherwise take over a twentieth of the time."""

log = logging.getLogger("dgm")


@dataclass(frozen=True)
class Recipe:
    """What differs between the ways in.

    Attributes:
        seed: is called only for a new run.
        out: the run's folder, or None to keep it in memory.
        resume: carry on the run in `out`, if there is one.
        strategy: one that was given as an object, and not by a name in the settings.
        origin: notes on where the problem is, unless it is made of functions.
        carry: writes the variants that a new run begins with, beside the seed, into its ledger.
        breeds, briefs, records: as for the Engine.
    """

    settings: Settings
    seed: Callable[[], Tree]
    parts: Callable[[Ledger], AbstractContextManager[Parts]]
    out: Path | None
    resume: bool = False
    accept_changes: bool = False
    strategy: object = None
    origin: Mapping[str, Any] = field(default_factory=dict)
    carry: Callable[[Ledger], None] | None = None
    breeds: bool = True
    briefs: bool = True
    records: bool = False


class Started:
    """A run that is held for writing, with its engine ready.

    Attributes:
        ending: the notes on how it finished or failed, once it has.
    """

    def __init__(self, recipe: Recipe, ledger: Ledger, parts: Parts) -> None:
        self.ledger, self._recipe, self.parts = ledger, recipe, parts
        if ledger.note("noise_found"):
            self._recipe = replace(recipe, settings=recipe.settings.override({"score.noisy": True}))
        settings, given = self._recipe.settings, recipe.strategy
        changes.check_tasks(ledger, settings, parts.scorer)
        changed = changes.changed_settings(ledger, settings)
        newer = differences(Settings.of(ledger).flat(), settings.flat())
        self._own = own_part(settings.search.strategy if given is None else given)
        strategy = make_strategy(self._own, strategy_of(ledger), bool(settings.score.objectives))
        if recipe.origin and "stop.attempts" in newer:
            changes.check_budget(ledger, settings)
        self._accept(changed, is_other := changes.changed_strategy(ledger, self._own, strategy))
        known = [] if is_other else ledger.note("strategy_fingerprints") or []
        self._fingerprints = sorted({*known, *self._fingerprint()})
        ways = recipe.breeds, recipe.briefs, recipe.records
        self.engine = Engine(ledger, settings, strategy, parts.scorer, *ways)
        self.intake = Intake(self.engine, ledger, newer)
        self.save_calls = parts.meter.keep_in(ledger) if parts.meter else lambda: None
        self.ending: dict[str, Any] | None = None
        self._run: Run | None = None

    def drive(self, watch: Watcher, proposals: Proposals | None = None) -> None:
        """Have the parts carry out the engine's jobs until it stops."""
        parts, count = self.parts, self._recipe.settings.search.workers
        with (
            between_steps(watch) if parts.sandbox else nullcontext(watch) as watch,
            closing(Workers(parts, count, self.save_calls)) as workers,
            self.running() as ending,
        ):
            saving = Poll(partial(save_overview, self.ledger, self.engine.state), OVERVIEW_PAUSE)

            def look(engine: Engine) -> None:
                watch(engine)
                saving()

            driver = Driver(self.engine, workers, look, self.intake.take, proposals, parts.meter)
            ending |= {"stopped_by": driver.run(), "state": "finished"}
            if not self.engine.is_assessed:
                log.warning(
                    "A cap cut the final trials short. To finish them, raise it and resume."
                )
            if unscored := len(unused_offers(self.ledger)):
                log.warning(
                    "%s of yours not scored yet; resume with room in the budget.",
                    counted(unscored, "variant"),
                )

    @contextmanager
    def running(self) -> Iterator[dict[str, Any]]:
        """Note that the run goes on, and afterwards what the block made of its ending."""
        ending: dict[str, Any] = {"state": "interrupted"}
        try:
            with folders.blaming_disks(self._recipe.out):
                self.ledger.add_notes(self._opening())
                yield ending
        except Exception as error:
            ending = {"state": "failed", "error": str(error)}
            if isinstance(error, MachineFault | OSError | sqlite3.OperationalError | RuleError):
                raise RunError(str(error)) from error
            raise
        finally:
            self.ending = None if ending["state"] == "interrupted" else dict(ending)
            ending["strategy_fingerprints"] = self._fingerprints + self._fingerprint()
            # On a full disk this cannot be noted, and the run then reads as interrupted.
            with suppress(sqlite3.OperationalError):
                self.ledger.add_notes({**ending, "elapsed": self.engine.budget.elapsed})
                save_overview(self.ledger, self.engine.state)

    def open(self) -> Run:
        """There is only one, since a run that is kept in memory closes the ledger when it goes."""
        out = self._recipe.out
        self._run = self._run or (open_run(out) if out else Run(self.ledger, None))
        return self._run

    def _accept(self, changed: list[str], of_strategy: list[str]) -> None:
        """Functions may be given other settings, since their code can change unseen anyway."""
        ledger, recipe = self.ledger, self._recipe
        done = len(ledger.elapsed()) - 1
        of_scorer = changes.changed_scorer(ledger, self.parts.scorer.files)
        changed += [*of_scorer, *of_strategy]
        if recipe.origin:
            changes.consent(changed, recipe.accept_changes, "--accept-changes")
        changes.consent(of_scorer + of_strategy, recipe.accept_changes, "accept_changes=True")
        for change in changed:
            log.info("Changed: %s.", change)
        accepted = [{"after_attempt": done, "change": change} for change in changed]
        self._accepted = {"accepted_changes": (ledger.note("accepted_changes") or []) + accepted}
        self._accepted |= {"strategy_since": done + 1} if of_strategy else {}
        if of_scorer and done >= 0:
            ledger.add_notes({"rescore": self.parts.scorer.version})

    def _opening(self) -> dict[str, Any]:
        parts = self.parts
        return {
            **self._recipe.origin,
            **self._accepted,
            "settings": self._recipe.settings.to_json(),
            "scorer": parts.scorer.version,
            "scorer_files": parts.scorer.files,
            "tasks": parts.scorer.tasks,
            "holdout_tasks": [task for task in parts.scorer.holdout if task],
            "sandbox": parts.sandbox or "none",
            "strategy": strategy_of(self.ledger),
            "strategy_fingerprints": self._fingerprints,
            "versions": _versions(),
            "state": "running",
            "stopped_by": None,
            "error": None,
        }

    def _fingerprint(self) -> list[str]:
        return [] if self._own is None else [changes.strategy_fingerprint(self._own)]


@contextmanager
def start(recipe: Recipe) -> Iterator[Started]:
    """Begin a run or carry one on. A new run is a ledger in which the seed awaits the gate."""
    with (
        ExitStack() as afterwards,
        folders.blaming_disks(recipe.out),
        _ledger(recipe) as ledger,
        recipe.parts(ledger) as parts,
    ):
        started = Started(recipe, ledger, with_novelty(parts, recipe.settings, ledger))
        if recipe.origin:
            log.info("Run: %s", recipe.out, extra={"folder": recipe.out})
        try:
            yield started
        finally:
            if started.ending and (command := started.engine.settings.stop.notify):
                # It runs once the folder is free, so that it can read the run or resume it.
                status = started.open().status() | started.ending
                afterwards.callback(notify, command, recipe.out, status)


def _ledger(recipe: Recipe) -> AbstractContextManager[Ledger]:
    if recipe.out and recipe.resume and folders.is_run(recipe.out):
        return folders.reopened_run(recipe.out)
    fill = partial(_fill, recipe, recipe.seed())
    if recipe.out:
        return folders.new_run(recipe.out, fill)
    fill(ledger := Ledger.create(None))
    return nullcontext(ledger)


def _fill(recipe: Recipe, seed: Tree, ledger: Ledger) -> None:
    strategy = versioned(recipe.settings.search.strategy)
    if replayed := recipe.settings.mutator.replay:
        earlier = folders.open_ledger(folders.find_run(Path(replayed)))
        with closing(earlier), newest_is(strategy_of(earlier)):
            if any(
                entry.number and not isinstance(entry, Adjustment) for entry in entries_of(earlier)
            ):
                raise InputError(
                    f"{replayed} had hints or added variants, so replies cannot repeat it"
                )
            strategy = versioned(recipe.settings.search.strategy)
    notes = {"settings": recipe.settings.to_json(), "strategy": strategy, "state": "interrupted"}
    ledger.add_notes({**recipe.origin, **notes})
    ledger.add_mutation(Mutation(0, (), 0, seed.hash, title="seed"), seed)
    if recipe.carry:
        recipe.carry(ledger)


@cache
def _versions() -> dict[str, str]:
    """The versions on which a replay of the run's decisions depends."""
    packages = {name: metadata.version(name) for name in ("dgm", "numpy", "rapidfuzz")}
    return {**packages, "python": platform.python_version(), "platform": platform.platform()}
