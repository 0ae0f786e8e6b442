"""Chooses the export that was asked for."""

from __future__ import annotations

import logging
from pathlib import Path

from archive.tree import Tree
from dgm.errors import InputError
from dgm.results import verdicts
from dgm.results.export import git
from dgm.results.export.files import explained, write_files
from dgm.results.export.tables import write_graphml, write_tables
from dgm.results.history import History
from dgm.results.status import status_of

log = logging.getLogger("dgm")

OF_A_VARIANT = ("files", "patch", "branch", "kept")
OF_THE_RUN = ("git", "csv", "jsonl", "graphml")
_SUFFIXES = ("patch", "csv", "jsonl", "graphml")


def export(history: History, to: str, format: str | None, id: int | None, force: bool) -> str:
    """Write the export, and say what was written."""
    if not to:
        raise InputError("the name to export to is empty; give a folder, a file or a branch")
    place = Path(to)
    with explained(to):
        format = format or _implied_format(place)
        if format in OF_A_VARIANT:
            chosen = history.best() if id is None else id
            if chosen == history.best():
                status = status_of(history)
                level = logging.INFO if status["improved"] else logging.WARNING
                log.log(level, "%s", verdicts.in_brief(status))
            return _export_variant(history, chosen, to, format, force)
        if format not in OF_THE_RUN:
            known = ", ".join(OF_A_VARIANT + OF_THE_RUN)
            raise InputError(f"unknown format {format!r}; use {known}")
        if id is not None:
            raise InputError(f"the format {format} holds the whole run, so leave out the id")
        if format == "git":
            git.write_repository(history, history.best(), place)
        elif format == "graphml":
            write_graphml(history, place, force)
        else:
            write_tables(history, place, format, force)
    return f"Wrote the run as {format} to {to}"


def export_tree(history: History, variant: Tree, place: Path, force: bool) -> None:
    """Write a variant that is none of the run's attempts, as a patch or into a folder."""
    with explained(place):
        if _implied_format(place) == "patch":
            git.write_patch(history, variant, place, force)
        else:
            write_files(variant, history.tree(0), place, force)


def _implied_format(place: Path) -> str:
    suffix = place.suffix.lower().removeprefix(".")
    return suffix if suffix in _SUFFIXES and not place.is_dir() else "files"


def _export_kept(history: History, id: int, place: Path, force: bool) -> str:
    kept, best = history.kept(id), history.best_kept()
    if not kept:
        other = f"; attempt {best.variant} did, so add --id {best.variant}" if best else ""
        raise InputError(f"attempt {id} left no file in $DGM_KEEP{other}")
    write_files(history.ledger.content.kept(kept.folder), Tree(), place, force)
    better = history.lineage.direction.better
    if (
        best
        and best.score
        and kept.score
        and better(best.score, kept.score)
        and id == history.best()
    ):
        said = "Attempt %d left files in a trial that scored %.10g. To get those, add --id %d."
        log.info(said, best.variant, best.score.value, best.variant)
    scored = f", in a trial that scored {kept.score.value:.10g}," if kept.score else ""
    return f"Wrote the files that attempt {id} left{scored} to {place}"


def _export_variant(history: History, id: int, to: str, format: str, force: bool) -> str:
    if format == "kept":
        return _export_kept(history, id, Path(to), force)
    if history.inherits(id):
        log.warning(
            "Attempt %d earned its score with files that its parent had kept. Export what it left "
            "with --format kept, and set DGM_KEEP to that folder when you run it.",
            id,
        )
    if format == "branch":
        git.write_branch(history, id, to)
        return f"Committed attempt {id} on the new branch {to}"
    if format == "files":
        write_files(history.tree(id), history.tree(0), Path(to), force)
        return f"Wrote the files of attempt {id} to {to}"
    if history.tree(id).hash == history.tree(0).hash:
        raise InputError(f"attempt {id} has the seed's files, so a patch would be empty")
    git.write_patch(history, history.tree(id), Path(to), force)
    return f"Wrote the change from the seed to attempt {id} to {to}"
