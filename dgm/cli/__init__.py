"""The command line. Each command imports what it needs when it runs, so that help is instant."""

from __future__ import annotations

import io
import logging
import sys
from typing import Any

import typer

from dgm.cli import checks, compare, export, guides, pictures, problems, reading, running, swarm
from dgm.cli.terminal import Notices, complain
from dgm.errors import InputError, RunError

COMMANDS: dict[str, list[Any]] = {
    "Write a problem": [problems.init, problems.validate, problems.score],
    "Set up an improve.md": [guides.eval_init, guides.bootstrap, guides.export_program],
    "Run": [running.try_, running.run, running.resume, compare.compare],
    "Judge a swarm": [swarm.evaluate, swarm.serve],
    "Read a run": [
        reading.status,
        reading.history,
        reading.leaderboard,
        reading.show,
        export.export,
        pictures.plot,
        pictures.report,
        pictures.view,
    ],
    "Check": [checks.verify, checks.doctor],
}

app = typer.Typer(
    name="dgm",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group, commands in COMMANDS.items():
    for command in commands:
        app.command(command.__name__.strip("_").replace("_", "-"), rich_help_panel=group)(command)


@app.callback(invoke_without_command=True)
def _top(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Archive-based evolutionary self-rewrite. Start with `dgm try binpack`."""
    if version:
        from importlib import metadata

        print(f"dgm {metadata.version('dgm')}")
        raise typer.Exit


def main() -> None:
    """Exit with 0 when done, 1 if it could not finish, 2 on bad input, 130 if interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("dgm")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="dgm")
    except (InputError, RunError, OSError) as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
