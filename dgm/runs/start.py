"""The one place where a run is put together, for every way in."""

from __future__ import annotations

import logging
import platform
import sqlite3
from collections.abc import Callable, Iterator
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
from archive.notes import (
    AcceptedChange,
    Ending,
    Note,
    ProblemSource,
    Provenance,
    ScorerRecord,
    Setup,
)
from archive.records import Mutation
from archive.state import RuleError
from archive.tree import Tree
from dgm import folders
from dgm.engine.engine import Engine, Needs
from dgm.engine.final.testing import Confirmation
from dgm.engine.rules import OwnParts, rules_hash
from dgm.engine.steering import Adjustment, entries_of, unused_offers
from dgm.errors import InputError, RunError
from dgm.execution.driver import EngineWork, Outside, Proposals, Watcher, between_steps
from dgm.execution.novelty import with_novelty
from dgm.execution.workers import Parts, Workers
from dgm.mutators.tuner import WithTuner
from dgm.problems.problem import scope_of
from dgm.results.run import Run, open_run
from dgm.runs import changes
from dgm.runs.forecast import forecast_of
from dgm.runs.freshness import with_fresh_holdout
from dgm.runs.progress import notify
from dgm.runs.steering import Intake
from dgm.settings.schema import Settings
from dgm.settings.stored import differences
from dgm.text import counted
from dgm.tuning.numbers import Numbers
from viability.faults import MachineFault

log = logging.getLogger("dgm")


@dataclass(frozen=True)
class Recipe:
    """Holds the parts that `run`, `evolve`, `Search` and a swarm each supply to start a run.

    Attributes:
        seed: is called only for a new run.
        out: the run's folder, or None to keep it in memory.
        resume: carry on the run in `out`, if there is one.
        strategy: one that was given as an object, and not by a name in the settings.
        source: where the problem is, unless it is made of functions.
        carry: writes the variants that a new run begins with, beside the seed, into its ledger.
        needs: what the caller needs of the engine.
        confirmation: asks for a final test and no search. The run's settings stay as they are.
        patience: the seconds for which to wait while another process writes the run.
    """

    settings: Settings
    seed: Callable[[], Tree]
    parts: Callable[[Ledger], AbstractContextManager[Parts]]
    out: Path | None
    resume: bool = False
    accept_changes: bool = False
    strategy: object = None
    source: ProblemSource = field(default_factory=ProblemSource)
    carry: Callable[[Ledger], None] | None = None
    needs: Needs = field(default_factory=Needs)
    confirmation: Confirmation | None = None
    patience: float = 0.5


class Started:
    """A run that is held for writing, with its engine ready.

    Attributes:
        ending: the notes on how it finished or failed, once it has.
    """

    def __init__(self, recipe: Recipe, ledger: Ledger, parts: Parts) -> None:
        self.ledger, self._recipe, self.parts = ledger, recipe, parts
        if recipe.settings.score.noisy is None and Settings.of(ledger).score.noisy:
            self._recipe = replace(recipe, settings=recipe.settings.as_noisy())
        settings, given = self._recipe.settings, recipe.strategy
        changes.check_tasks(ledger, parts.scorer)
        changed = changes.changed_settings(ledger, settings)
        newer = differences(Settings.of(ledger).flat(), settings.flat())
        self._own = OwnParts.load(settings, given)
        if recipe.source.problem and "stop.attempts" in newer:
            changes.check_budget(ledger, settings)
        self._accept(changed, is_other := changes.changed_strategy(ledger, self._own))
        known = () if is_other else ledger.read(Provenance).strategy_fingerprints
        self._fingerprints = tuple(sorted({*known, *self._fingerprint()}))
        self.parts = replace(parts, scorer=with_fresh_holdout(ledger, parts.scorer))
        scope = scope_of(settings, recipe.source.mutable_folder)
        needs = replace(recipe.needs, is_mutable=scope.is_mutable)
        self.engine = Engine(ledger, settings, self.parts.scorer, self._own, needs)
        self.intake = Intake(self.engine, ledger, newer)
        self.save_calls = parts.meter.keep_in(ledger) if parts.meter else lambda: None
        self.ending: dict[str, Any] | None = None
        self._run: Run | None = None

    def drive(
        self, watch: Watcher, proposals: Proposals | None = None, outside: Outside | None = None
    ) -> None:
        """Have the parts carry out the engine's jobs until it stops."""
        parts, count = self.parts, self._recipe.settings.search.workers
        before, only_test = self.ledger.read(Ending), self._recipe.confirmation
        if self._recipe.source.problem and not (only_test or self.engine.state.lineage.records):
            watch = self._with_forecast(watch)
        steer = (lambda: None) if only_test else self.intake.take
        with (
            between_steps(watch) if parts.sandbox else nullcontext(watch) as watch,
            closing(Workers(parts, count, self.save_calls)) as workers,
            self.running() as ending,
        ):
            work = EngineWork(self.engine, workers, watch, steer, proposals, parts.meter, outside)
            if only_test:
                work.test(only_test)
                ending |= (
                    before.model_dump(exclude={"elapsed"}) if before.state != "running" else {}
                )
            else:
                stop = work.search()
                if outside and (outside.tells or outside.open or not stop):
                    ending |= {"state": "waiting"}
                    return
                work.test()
                ending |= {"stopped_by": stop, "state": "finished"}
            if self.engine.final and self.engine.final.is_cut_short:
                log.warning("A cap has cut the final test short. `dgm confirm --cost` spends more.")
            if self._recipe.needs.only_tunes and not self.engine.state.lineage.tunings_made:
                log.warning("Nothing was tuned. The seed may have no number that can change.")
            if unscored := len(unused_offers(self.ledger)):
                log.warning(
                    "%s of yours not scored yet; resume with room in the budget.",
                    counted(unscored, "variant"),
                )

    def _with_forecast(self, watch: Watcher) -> Watcher:
        """Return a watcher that also says what the budget will buy, once the seed is scored."""
        is_said = False

        def forecast_and_watch(engine: Engine) -> None:
            nonlocal is_said
            if engine.state.lineage.records and not is_said:
                is_said = True
                for line in forecast_of(self.ledger, engine.settings, self.parts.scorer):
                    log.info("%s", line)
            watch(engine)

        return forecast_and_watch

    @contextmanager
    def running(self) -> Iterator[dict[str, Any]]:
        """Note that the run goes on, and afterwards what the block made of its ending."""
        ending: dict[str, Any] = {"state": "interrupted"}
        try:
            with folders.blaming_disks(self._recipe.out):
                self.ledger.write(*self._opening())
                yield ending
        except Exception as error:
            ending = {"state": "failed", "error": str(error)}
            if isinstance(error, MachineFault | OSError | sqlite3.OperationalError | RuleError):
                raise RunError(str(error)) from error
            raise
        finally:
            self.ending = None if ending["state"] in ("interrupted", "waiting") else dict(ending)
            known = Provenance(strategy_fingerprints=(*self._fingerprints, *self._fingerprint()))
            # On a full disk this cannot be noted, and the run then reads as interrupted.
            with suppress(sqlite3.OperationalError):
                self.ledger.write(Ending(**ending, elapsed=self.engine.budget.elapsed), known)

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
        if recipe.source.problem:
            changes.consent(changed, recipe.accept_changes, "--accept-changes")
        changes.consent(of_scorer + of_strategy, recipe.accept_changes, "accept_changes=True")
        for change in changed:
            log.info("Changed: %s.", change)
        before = ledger.read(Provenance)
        accepted = (AcceptedChange(after_attempt=done, change=change) for change in changed)
        has_same_rules = before.rules == rules_hash() and not (
            done >= 0 and (of_scorer or of_strategy)
        )
        self._provenance = Provenance(
            rules=before.rules if has_same_rules else None,
            versions=_versions(),
            accepted_changes=(*before.accepted_changes, *accepted),
        )
        if of_scorer and done >= 0:
            ledger.write(ScorerRecord(rescore=self.parts.scorer.version))

    def _opening(self) -> Iterator[Note]:
        scorer = self.parts.scorer
        if not self._recipe.confirmation:
            yield self._recipe.source
            yield Setup(settings=self._recipe.settings.to_json())
        yield ScorerRecord(
            scorer=scorer.version,
            scorer_files=dict(scorer.files),
            tasks=scorer.tasks,
            holdout_tasks=scorer.holdout,
            task_marks={task: scorer.marks[task] for task in (*scorer.tasks, *scorer.teaching)},
            sandbox=self.parts.sandbox or "none",
        )
        yield self._provenance
        yield Provenance(strategy_fingerprints=self._fingerprints)
        yield Ending(state="running", stopped_by=None, error=None)

    def _fingerprint(self) -> list[str]:
        return changes.fingerprints(self._own)


@contextmanager
def start(recipe: Recipe) -> Iterator[Started]:
    """Begin a run or carry one on. A new run is a ledger in which the seed awaits the gate."""
    with (
        ExitStack() as afterwards,
        folders.blaming_disks(recipe.out),
        _ledger(recipe) as ledger,
        recipe.parts(ledger) as parts,
    ):
        parts = with_novelty(parts, recipe.settings, ledger)
        started = Started(recipe, ledger, replace(parts, mutator=WithTuner(parts.mutator)))
        if recipe.source.problem:
            log.info("Run: %s", recipe.out, extra={"folder": recipe.out})
        try:
            yield started
        finally:
            command = not recipe.confirmation and started.engine.settings.stop.notify
            if started.ending and command:
                # It runs once the folder is free, so that it can read the run or resume it.
                status = started.open().status() | started.ending
                afterwards.callback(notify, command, recipe.out, status)


def _ledger(recipe: Recipe) -> AbstractContextManager[Ledger]:
    if recipe.out and recipe.resume and folders.is_run(recipe.out):
        return folders.reopened_run(recipe.out, recipe.patience)
    fill = partial(_fill, recipe, recipe.seed())
    if recipe.out:
        return folders.new_run(recipe.out, fill)
    fill(ledger := Ledger.create(None))
    return nullcontext(ledger)


def _fill(recipe: Recipe, seed: Tree, ledger: Ledger) -> None:
    if recipe.settings.stop.tune:
        _check_tunable(recipe, seed)
    if replayed := recipe.settings.mutator.replay:
        earlier = folders.open_ledger(folders.find_run(Path(replayed)))
        with closing(earlier):
            if any(
                entry.number and not isinstance(entry, Adjustment) for entry in entries_of(earlier)
            ):
                raise InputError(
                    f"{replayed} had hints or added variants, so replies cannot repeat it"
                )
    ledger.write(
        recipe.source, Setup(settings=recipe.settings.to_json()), Provenance(rules=rules_hash())
    )
    ledger.add_mutation(Mutation(0, (), 0, seed.hash, title="seed"), seed)
    if recipe.carry:
        recipe.carry(ledger)


def _check_tunable(recipe: Recipe, seed: Tree) -> None:
    """Refuse a comment about tuning that cannot be read, and a swarm, which makes no child."""
    if not recipe.needs.breeds:
        raise InputError("a swarm's children all come from outside, so leave out stop.tune")
    settings = recipe.settings
    is_mutable = scope_of(settings, recipe.source.mutable_folder).is_mutable
    if faults := Numbers.of(seed, seed, is_mutable, settings.gate.blocks is not False).faults:
        raise InputError(faults[0])


@cache
def _versions() -> dict[str, str]:
    """The versions on which a replay of the run's decisions depends."""
    packages = {name: metadata.version(name) for name in ("dgm", "numpy", "rapidfuzz")}
    return {**packages, "python": platform.python_version(), "platform": platform.platform()}
