"""`dgm.hint`, `dgm.add` and `dgm.adjust`: check what the user wants of a run, and post it."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from archive.ledger import Ledger
from archive.records import Origin
from dgm import folders
from dgm.engine.steering import Adjustment, Hint, Offer, Withdrawal, standing_hints
from dgm.errors import InputError
from dgm.problems import load_problem
from dgm.results import inbox
from dgm.results.run import Run, history_of, open_run
from dgm.runs.variants import Given, read_variant
from dgm.settings.schema import Settings
from dgm.settings.sections import normal_key
from dgm.text import printable

MAX_HINT, MAX_HINTS = 10_000, 100
"""The characters in one, and how many may stand at once."""
ADJUSTABLE = ("stop.", "search.workers")
CAPS = ("stop.trials", "stop.cost", "stop.tokens")
"""A run plans for these from its start, so one that it lacks can be set only by a resume."""

Target = Run | str | os.PathLike[str]

log = logging.getLogger("dgm")


def hint(run: Target, text: str | None = None, *, withdraw: int | None = None) -> int:
    """Put `text` into every later brief, as `dgm hint` does, and return the hint's number.

    Args:
        withdraw: in place of `text`, the number of a hint that later briefs should leave out.
    """
    if (text is None) == (withdraw is None):
        raise InputError("give the text of a hint, or else the number of one to withdraw")
    with _opened(run) as (folder, ledger):
        standing = hints_of(folder, ledger)
        if withdraw is not None:
            if withdraw not in standing:
                known = f"those that stand are {', '.join(map(str, standing))}"
                raise InputError(
                    f"there is no hint {withdraw}; {known if standing else 'none stands'}"
                )
            inbox.post(folder, ledger, Withdrawal(hint=withdraw))
            return withdraw
        text = printable("\n".join(str(text).lstrip("\ufeff").strip().splitlines()))
        if not 0 < len(text) <= MAX_HINT:
            raise InputError(f"a hint needs from 1 to {MAX_HINT:,} characters, not {len(text):,}")
        if len(standing) >= MAX_HINTS:
            raise InputError(f"{MAX_HINTS} hints stand already; withdraw one first")
        if not (ledger.note("problem") or ledger.note("search")):
            log.warning("This run's mutator is a function, which reads no brief and so no hint.")
        return inbox.post(folder, ledger, Hint(text=text))


def add(run: Target, variant: Given, *, parent: int | None = None) -> None:
    """Have a variant gated and scored like any child, as `dgm add` does.

    Args:
        variant: a folder as `dgm export` writes it, or all its files as text by path.
        parent: the attempt that it was made from; by default the best when it is taken in.
    """
    with _opened(run) as (folder, ledger):
        if ledger.note("search"):
            raise InputError("dgm.Search has no scorer; tell it the variant as the child of a job")
        if parent is not None and not history_of(open_run(folder)).attempt(parent).score:
            raise InputError(f"attempt {parent} has no score, so it cannot be a parent")
        stored = ledger.note("problem")
        is_here = stored and os.path.exists(stored)
        problem = load_problem(stored, ledger.note("overrides") or {}) if is_here else None
        tree, name = read_variant(variant, ledger.seed(), Settings.of(ledger), problem)
        offer = Offer(
            origin=Origin.ADDED, tree=tree.hash, title=f"added from {name}", parent=parent
        )
        inbox.post(folder, ledger, offer, tree)


def adjust(run: Target, settings: Mapping[str, Any]) -> None:
    """Change a run's budget or its workers while it goes on, as `dgm adjust` does.

    Args:
        settings: by dotted name, any under `stop`, and `search.workers`.
    """
    values = {".".join(map(normal_key, name.split("."))): v for name, v in settings.items()}
    if not values:
        raise InputError("name something to change, such as the attempts or the workers")
    with _opened(run) as (folder, ledger):
        before = Settings.of(ledger)
        old, new = before.flat(), before.override(values).flat()
        for name in values:
            if not name.startswith(ADJUSTABLE):
                raise InputError(f"{name} cannot change while a run goes on; see `dgm resume`")
            if name in CAPS and new[name] and not old[name]:
                raise InputError(
                    f"the run has no {name} to change; stop it, and resume it with one"
                )
        inbox.post(folder, ledger, Adjustment(settings={name: new[name] for name in values}))


def hints_of(folder: Path, ledger: Ledger) -> dict[int, str]:
    """Those that stand, or will once the inbox is read."""
    recorded, waiting = inbox.all_entries(folder, ledger)
    return standing_hints([*recorded, *waiting])


@contextmanager
def _opened(run: Target) -> Iterator[tuple[Path, Ledger]]:
    if not (path := run.path if isinstance(run, Run) else Path(run)):
        raise InputError("a run that is kept in memory has no inbox; start it with out=")
    with closing(folders.open_ledger(folder := folders.find_run(path))) as ledger:
        if ledger.note("swarm"):
            raise InputError(f"{folder} is a swarm's run, which is steered by proposals in git")
        yield folder, ledger
