"""`dgm export`."""

from typing import Annotated

import typer

from dgm.cli.options import RunArgument
from dgm.cli.terminal import say


def export(
    run: RunArgument = None,
    *,
    to: Annotated[str, typer.Option(metavar="PLACE", help="The folder, file or branch to make.")],
    id: Annotated[
        int | None, typer.Option(metavar="ID", help="The attempt; by default the winner.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="One variant as files, patch or branch; the run as git, csv, jsonl or graphml. "
            "By default the ending of PLACE decides, and otherwise it is files.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace or delete files that are in the way.")
    ] = False,
) -> None:
    """Write out a variant, the lineage or the tables."""
    from dgm.results.export import formats
    from dgm.results.run import history_of, open_run

    say(formats.export(history_of(open_run(run)), to, format, id, force))
