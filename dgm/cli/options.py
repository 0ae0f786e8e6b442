"""Arguments and options that several commands share."""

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
RunArgument = Annotated[
    Path | None, Argument(metavar="[RUN]", help="A run folder; by default the newest under .dgm/.")
]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://HOST:8786.")
]
Out = Annotated[
    Path | None, Option(metavar="RUN", help="A new folder for the run; by default under .dgm/.")
]


_entered: list[Path] = []


def _enter(folder: Path | None) -> None:
    if folder:
        os.chdir(folder)
        _entered.append(folder)


def to_type(path: Path) -> str:
    """A path for the user's next command, which `--dir` will not have moved."""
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


def _text(*names: str, metavar: str, help: str, panel: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Agent = Annotated[
    str | None,
    _text("-a", "--agent", metavar="CMD", help="A shell command that edits files.", panel="Mutate"),
]
Preset = Annotated[
    str | None, _text(metavar="NAME", help="An agent: claude, codex or gemini.", panel="Mutate")
]
Model = Annotated[str | None, _text(metavar="NAME", help="A model that edits it.", panel="Mutate")]
BaseUrl = Annotated[
    str | None, _text(metavar="URL", help="The model's OpenAI-compatible endpoint.", panel="Mutate")
]
Replay = Annotated[
    str | None, _text(metavar="RUN", help="Use that run's replies, and no model.", panel="Mutate")
]
Strategy = Annotated[
    str | None,
    _text(metavar="NAME", help="archive (the default), greedy, and others.", panel="Search"),
]
Seed = Annotated[int | None, _text(metavar="N", help="The source of randomness.", panel="Search")]
Workers = Annotated[
    int | None, _text(metavar="N", help="Attempts in progress at once.", panel="Search")
]
Window = Annotated[
    int | None,
    _text(metavar="W", help="Attempt i sees those up to i - W, so runs repeat.", panel="Search"),
]
Capacity = Annotated[
    int | None, _text(metavar="N", help="Members that the archive may hold.", panel="Search")
]
Attempts = Annotated[
    int | None,
    _text(
        "-n",
        "--attempts",
        "--iterations",
        metavar="N",
        help="Attempts after the seed.",
        panel="Stop",
    ),
]
Time = Annotated[
    str | None, _text(metavar="SPAN", help="Running time, such as 90s or 1h30m.", panel="Stop")
]
Target = Annotated[
    float | None, _text(metavar="SCORE", help="A score that is good enough.", panel="Stop")
]
Stale = Annotated[
    int | None, _text(metavar="N", help="Attempts in a row with no new best.", panel="Stop")
]
Cost = Annotated[
    float | None, _text(metavar="SUM", help="Spending on models; needs a price.", panel="Stop")
]
Tokens = Annotated[int | None, _text(metavar="N", help="Tokens of all calls.", panel="Stop")]
MaxCrashes = Annotated[
    int | None, _text(metavar="N", help="Failures of the agent in a row.", panel="Stop")
]
Sandbox = Annotated[str | None, Option(metavar="NAME", help="auto, bwrap, docker or process.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any setting, such as sandbox.memory=4g."),
]

FLAGS: dict[str, tuple[Any, str]] = {
    "agent": (Agent, "mutator.command"),
    "preset": (Preset, "mutator.preset"),
    "model": (Model, "mutator.model"),
    "base_url": (BaseUrl, "mutator.base_url"),
    "replay": (Replay, "mutator.replay"),
    "strategy": (Strategy, "search.strategy"),
    "seed": (Seed, "search.seed"),
    "workers": (Workers, "search.workers"),
    "window": (Window, "search.window"),
    "capacity": (Capacity, "search.capacity"),
    "attempts": (Attempts, "stop.attempts"),
    "time": (Time, "stop.time"),
    "target": (Target, "stop.target"),
    "stale": (Stale, "stop.stale"),
    "cost": (Cost, "stop.cost"),
    "tokens": (Tokens, "stop.tokens"),
    "max_crashes": (MaxCrashes, "stop.crashes"),
    "sandbox": (Sandbox, "sandbox.backend"),
}
"""The flags that stand for a setting."""
STOP_FLAGS = tuple(flag for flag, (_, setting) in FLAGS.items() if setting.startswith("stop."))


def with_settings(*flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags and `--set`. It gets them as `settings`, by dotted name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gather(*, assignments: list[str] | None, **given: Any) -> None:
            values = {FLAGS[flag][1]: given.pop(flag) for flag in flags}
            chosen = {name: value for name, value in values.items() if value is not None}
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
    """A value is text, unless it is a YAML list or mapping. An empty one restores the default."""
    from dgm.problems.yaml_file import parse_yaml

    settings = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as stop.stale=50")
        is_yaml = text in ("", "null") or (text[0] in "[{" and text[1:2] != " ")
        settings[name] = parse_yaml(text, f"--set {name}") if is_yaml else text
    return settings
