"""Defines `dgm verify` and `dgm doctor`."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

import typer

from dgm.cli.options import Json, MoreCost, MoreTokens, MovedProblem, RunArgument
from dgm.cli.terminal import say, say_json, say_table

_CHECKS = {
    "store": "every stored file has its hash",
    "rules": "the ledger keeps the four rules",
    "replay": "each selection and eviction comes out the same again",
    "winner": "the winner earns its score again in a fresh sandbox",
    "kept": "the files that it kept hold that score",
}
_CAVEATS = {
    "bwrap": "Memory and disk use are polled, so a burst can pass the limit for a moment.",
    "docker": "Disk use is polled, so a burst can pass the limit for a moment.",
    "process": "Memory and disk use are polled. There are no namespaces, so file names, process "
    "command lines and the modes of your files are not protected as in the others.",
}
_AGENTS = {
    "bubblewrap": "run under bubblewrap, with the scorer, its git history and runs hidden.",
    "namespace": "run in a mount namespace, with the scorer, its git history and runs hidden.",
    "Landlock": "run under Landlock. They cannot read the scorer, its git history or runs, but can "
    "list their file names, and cannot make files directly in the folders above them.",
    "none": "run unconfined, and can read the scorer.",
}


def verify(
    run: RunArgument = None,
    problem: MovedProblem = None,
    cost: MoreCost = None,
    tokens: MoreTokens = None,
    as_json: Json = False,
) -> None:
    """Check a stored run, and score its winner again.

    It checks every file's hash and the archive's rules, and makes each decision again. If the
    winner's trials cost money, it is scored again only under --cost or --tokens.
    """
    from dgm import folders
    from dgm.runs import verification

    path, checks = folders.find_run(run), []
    with closing(folders.open_ledger(path)) as ledger:
        for check in verification.verify(ledger, path, problem, cost, tokens):
            checks.append(check)
            if not as_json:
                word = {True: "ok", False: "FAILED", None: "skipped"}[check.passed]
                say("\n         ".join([f"{word:<8} {_CHECKS[check.name]}", *check.details]))
    passed = all(check.passed is not False for check in checks)
    if as_json:
        say_json({"passed": passed, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(0 if passed else 1)


def doctor(as_json: Json = False) -> None:
    """Try each sandbox, and say what it guarantees on this machine."""
    from viability.faults import Unavailable
    from viability.host import best_confinement
    from viability.probes import guarantees
    from viability.sandboxes import SANDBOXES

    found: dict[str, dict[str, Any]] = {}
    for name, make in SANDBOXES.items():
        try:
            found[name] = {"available": True, "reason": None, "guarantees": guarantees(make())}
        except Unavailable as reason:
            found[name] = {"available": False, "reason": str(reason), "guarantees": {}}
    usable = {name: facts["guarantees"] for name, facts in found.items() if facts["available"]}
    auto, agents = next(iter(usable), None), best_confinement().value
    if as_json:
        say_json({"auto": auto, "agents": agents, "sandboxes": found})
        return
    if auto:
        marks = {
            row: ["yes" if held[row] else "NO" for held in usable.values()] for row in usable[auto]
        }
        say_table([("", *usable), *((row, *cells) for row, cells in marks.items())])
        say()
    for name, facts in found.items():
        say(f"{name}: {_CAVEATS[name] if name in usable else 'not available: ' + facts['reason']}")
    say("Every sandbox shares this machine's kernel, and none stops an exploit of it.\n")
    say(f"`auto` chooses {auto}." if auto else "Variants can only run with no isolation here.")
    say(f"Agent commands {_AGENTS[agents]}")
    if "bwrap" not in usable:
        say("For a stronger sandbox, install bubblewrap on Linux, or start a Docker engine.")
