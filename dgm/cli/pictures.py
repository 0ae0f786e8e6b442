"""`dgm plot`, `dgm report` and `dgm view`. Each takes a run or a comparison."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dgm.cli.options import Dir, RunArgument
from dgm.cli.terminal import say

if TYPE_CHECKING:
    from dgm.analysis.run import Run
    from dgm.comparison.result import Comparison


def plot(
    run: RunArgument = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .png, .svg or .pdf file for one plot, or a folder for all."
        ),
    ] = Path("plots"),
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="lineage, progress, diversity, behavior or failures. "
            "A file gets the plot it is named after, or else the lineage.",
        ),
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a folder: png (default), svg or pdf.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A title of your own.")] = None,
    _: Dir = None,
) -> None:
    """Draw a run or a comparison, ready for print."""
    from dgm.plots.files import write_plots

    for place in write_plots(_open(run), output, kind, format, title):
        say(f"Wrote {place}")


def report(
    run: RunArgument = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page.")] = Path("report.html"),
) -> None:
    """Write a run or a comparison as one web page that works offline."""
    from dgm.analysis.run import Run
    from dgm.report.pages import comparison_page, run_page, write_page

    subject = _open(run)
    write_page(output, run_page(subject) if isinstance(subject, Run) else comparison_page(subject))
    say(f"Wrote {output}")


def view(
    run: RunArgument = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="By default, any free one.")
    ] = 0,
) -> None:
    """Serve the report to this machine, and keep it current while the run goes on."""
    from dgm.report.server import Server
    from dgm.report.sites import site_of

    with Server(site_of(_open(run)), port) as server:
        say(f"Open {server.url} in a browser. Ctrl-C stops serving it.")
        server.serve_forever()


def _open(path: Path | None) -> "Run | Comparison":
    from dgm.analysis.run import open_run
    from dgm.engine.folder import is_run

    if path is None or is_run(path):  # Spares a run the comparison's imports.
        return open_run(path)
    from dgm.comparison.result import Comparison, is_comparison

    return Comparison.open(path) if is_comparison(path) else open_run(path)
