"""Defines the arguments and options that several commands share."""

import inspect
import os
import shlex
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dgm.errors import InputError

ProblemArgument = Annotated[
    Path | None, Argument(metavar="[PATH]", help="The problem; by default the current folder.")
]
EvaluatorArgument = Annotated[
    Path | None,
    Argument(metavar="[EVALUATOR]", help="As in OpenEvolve; PATH is then the program to evolve."),
]
Config = Annotated[
    Path | None, Option("--config", "-c", metavar="FILE", help="OpenEvolve's configuration.")
]
RunArgument = Annotated[
    Path | None, Argument(metavar="[RUN]", help="A run folder; by default the newest under .dgm/.")
]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://HOST:8786.")
]
Track = Annotated[
    str | None,
    Option(metavar="MODULE:FUNCTION", help="Gets each attempt's figures, as mlflow:log_metrics."),
]
MovedProblem = Annotated[
    Path | None, Option(metavar="PATH", help="Where the problem is, if it has moved.")
]
MoreCost = Annotated[
    float | None, Option("--cost", metavar="SUM", help="The most to spend on these trials.")
]
MoreTokens = Annotated[
    int | None, Option("--tokens", metavar="N", help="The most tokens for these trials.")
]
AcceptChanges = Annotated[
    bool, Option("--accept-changes", help="Go on with a changed scorer or setting.")
]
Out = Annotated[
    Path | None, Option(metavar="RUN", help="A new folder for the run; by default under .dgm/.")
]
StartFrom = Annotated[
    list[Path] | None,
    Option(metavar="RUN", help="Also begin with this run's archive, or this folder's variant."),
]

_entered: list[Path] = []


def _enter(folder: Path | None) -> None:
    if folder:
        os.chdir(folder)
        _entered.append(folder)


def imported(path: Path | None, evaluator: Path | None, config: Path | None) -> dict[str, str]:
    """Return the settings that name OpenEvolve's files, with paths from the program's folder."""
    place = path or Path()
    start = (place.absolute().parent if evaluator or place.is_file() else place).resolve()
    given = {"imported.evaluator": evaluator, "imported.config": config}
    return {
        name: os.path.relpath(file.parent.resolve() / file.name, start)
        for name, file in given.items()
        if file
    }


def to_type(path: Path) -> str:
    """Quote a path for the user's next command. After `--dir`, the path is made absolute."""
    return shlex.quote(str(path.absolute() if _entered else path))


Dir = Annotated[
    Path | None,
    Option(
        "--dir",
        metavar="DIR",
        exists=True,
        file_okay=False,
        is_eager=True,
        callback=_enter,
        help="Work in this folder, as if started there.",
    ),
]


def _flag(setting: str, kind: type, metavar: str, help: str, *names: str) -> tuple[Any, str]:
    panel = {"mutator": "Mutate", "search": "Search", "stop": "Stop"}.get(setting.split(".")[0])
    option = Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)
    return Annotated[kind | None, option], setting


Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any setting, such as sandbox.memory=4g."),
]

FLAGS: dict[str, tuple[Any, str]] = {
    "agent": _flag("mutator.command", str, "CMD", "A command that edits files.", "-a", "--agent"),
    "preset": _flag("mutator.preset", str, "NAME", "An agent: claude, codex or gemini."),
    "model": _flag("mutator.model", str, "NAME", "A model that edits files."),
    "base_url": _flag("mutator.base_url", str, "URL", "The model's OpenAI-compatible endpoint."),
    "suite": _flag("suite.path", Path, "PATH", "A benchmark, in place of the problem's own."),
    "replay": _flag("mutator.replay", str, "RUN", "Use that run's replies, and no model."),
    "strategy": _flag("search.strategy", str, "NAME", "archive (the default), greedy, and others."),
    "seed": _flag("search.seed", int, "N", "The source of randomness."),
    "workers": _flag("search.workers", int, "N", "Jobs in progress at once."),
    "window": _flag("search.window", int, "W", "Makes a run repeatable; use W >= --workers."),
    "capacity": _flag("search.capacity", int, "N", "Members that the archive may hold."),
    "attempts": _flag(
        "stop.attempts", int, "N", "Attempts after the seed.", "-n", "--attempts", "--iterations"
    ),
    "tune": _flag("stop.tune", int, "N", "Further attempts that only change numbers."),
    "trials": _flag("stop.trials", int, "N", "Trials of the search; the final test adds some."),
    "time": _flag("stop.time", str, "SPAN", "Running time, such as 90s or 1h30m."),
    "target": _flag("stop.target", float, "SCORE", "A score that is good enough."),
    "stale": _flag("stop.stale", int, "N", "Attempts in a row with no new best."),
    "cost": _flag("stop.cost", float, "SUM", "The most to spend on models."),
    "tokens": _flag("stop.tokens", int, "N", "Tokens of all calls."),
    "max_crashes": _flag("stop.crashes", int, "N", "Failures of the agent in a row."),
    "notify": _flag("stop.notify", str, "CMD", "A command to run when it finishes or fails."),
    "sandbox": _flag("sandbox.backend", str, "NAME", "auto, bwrap, docker or process."),
}
"""Each of these flags stands for one setting."""
STOP_FLAGS = tuple(flag for flag, (_, setting) in FLAGS.items() if setting.startswith("stop."))


def with_settings(*flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags and `--set`. It gets them as `settings`, by dotted name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gather(*, assignments: list[str] | None, **given: Any) -> None:
            values = {FLAGS[flag][1]: given.pop(flag) for flag in flags}
            chosen = {
                name: str(value.absolute()) if isinstance(value, Path) else value
                for name, value in values.items()
                if value is not None
            }
            command(**given, settings={**parse_settings(assignments), **chosen})

        kinds = {**{flag: FLAGS[flag][0] for flag in flags}, "assignments": Set}
        own = inspect.signature(command, eval_str=True).parameters
        parameters = [parameter for name, parameter in own.items() if name != "settings"] + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in kinds.items()
        ]
        gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gather

    return decorate


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Parse `--set KEY=VALUE` options.

    A value is text, unless it is a YAML list or mapping. An empty value restores the default.
    """
    from dgm.problems.user_files import parse_yaml

    settings = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as stop.stale=50")
        is_yaml = text in ("", "null") or (text[0] in "[{" and text[1:2] != " ")
        try:
            settings[name] = parse_yaml(text, f"--set {name}") if is_yaml else text
        except InputError as error:
            fix = 'In a list, quote an item that begins with a sign, as in ["*.py", "!a"]'
            raise InputError(f"{error}. {fix}.") from None
    return settings
