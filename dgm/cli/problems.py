"""`dgm init`, `dgm validate` and `dgm score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dgm.cli.options import Json, ProblemArgument, with_settings
from dgm.cli.terminal import say, say_json, say_table


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    direction: Annotated[str, typer.Option(help="minimize or maximize.")] = "minimize",
) -> None:
    """Make a small working problem to start from."""
    import shlex

    from dgm.problems.starter import write_starter

    for name in write_starter(folder, direction):
        say(f"wrote {folder / name}")
    say(f"\nTry it:  cd {shlex.quote(str(folder))} && dgm validate && dgm run -n 50")


@with_settings("sandbox", "model", "base_url")
def validate(path: ProblemArgument = None, *, settings: dict[str, Any]) -> None:
    """Check that a problem is ready to run, and look for noise and for a scorer that is blind."""
    from dgm import preflight
    from dgm.problems import load_problem

    for finding in preflight.examine(load_problem(path or ".", settings)):
        say(f"{'warning' if finding.is_warning else 'ok':<8} {finding.text}")


@with_settings("sandbox", "model", "base_url")
def score(path: ProblemArgument = None, as_json: Json = False, *, settings: dict[str, Any]) -> None:
    """Gate and score a problem's files as they are now."""
    from dgm import preflight
    from dgm.problems import load_problem

    result = preflight.score(load_problem(path or ".", settings))
    if as_json:
        value, stage = result.score
        say_json({"score": value, "score_stage": stage, "metrics": result.metrics})
        return
    say_table(result.metrics.items())
    if result.feedback:
        say(f"\n{result.feedback}")
