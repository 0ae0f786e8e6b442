"""`dgm ablate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dgm.cli.options import Json, MovedProblem, RunArgument, to_type, with_settings
from dgm.cli.terminal import note, resumable, say, say_json


@with_settings("workers", "cost", "sandbox")
def ablate(
    run: RunArgument = None,
    trials: Annotated[
        int | None,
        typer.Option(
            "--trials",
            "-n",
            metavar="N",
            help="The most trials or evaluations; by default half of the run's, and at least 200.",
        ),
    ] = None,
    keep: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Of the gain, to keep; by default 1, or 0.8 for estimates."
        ),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="PLACE", help="A folder or a .patch file for the smallest variant."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace or delete files that are in the way.")
    ] = False,
    problem: MovedProblem = None,
    as_json: Json = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Find which of the winner's edits mattered, and a smaller variant that keeps the gain."""
    from dgm.runs.ablation import launch

    with resumable(lambda folder: f"Carry on with: dgm ablate {to_type(folder)}"):
        found = launch.ablate(
            run, trials=trials, keep=keep, settings=settings, problem=problem, progress=True
        )
    if as_json:
        say_json(found.to_json())
    else:
        say(str(found))
    if to:
        found.export(to, force=force)
        note(f"Wrote the smallest variant to {to}")
