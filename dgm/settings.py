"""Every setting of a run: the sections of `problem.yaml`, with their defaults and meanings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from archive.records import Direction
from dgm import units
from dgm.errors import InputError
from viability.guards import Guard


def _short_name(value: object) -> object:
    """Short names ignore case; `module:object` does not."""
    return value.strip().lower() if isinstance(value, str) and ":" not in value else value


def _direction(value: object) -> object:
    return value.strip().lower().replace("mise", "mize") if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _guard(text: str) -> str:
    Guard.parse(text)
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from error
    return text


def _command(value: object) -> object:
    """YAML reads the commands `true` and `false` as booleans."""
    return str(value).lower() if isinstance(value, bool) else value


Name = Annotated[str, BeforeValidator(_short_name)]
Command = Annotated[str, BeforeValidator(_command), Field(min_length=1)]
Seconds = Annotated[float, BeforeValidator(units.seconds), Field(gt=0)]
Bytes = Annotated[int, BeforeValidator(units.size), Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Guards = Annotated[tuple[Annotated[str, AfterValidator(_guard)], ...], BeforeValidator(_as_list)]
Regexes = Annotated[tuple[Annotated[str, AfterValidator(_regex)], ...], BeforeValidator(_as_list)]


class Section(BaseModel):
    """Keys ignore letter case, and a key with no value keeps its default."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        given = {normal_key(key): value for key, value in data.items()}
        if len(given) < len(data):
            raise ValueError(f"a setting is given twice among {', '.join(map(str, data))}")
        for key in given:
            if key not in cls.names():
                close = get_close_matches(key, cls.names(), n=1)
                fix = f"did you mean {close[0]!r}?" if close else f"use {', '.join(cls.names())}"
                raise ValueError(f"unknown setting {key!r}; {fix}")
        return {key: value for key, value in given.items() if value is not None}


def normal_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


class Stage(Section):
    function: str
    """A function in `scoring/score.py`, of the same form as `score`."""
    threshold: float
    """A variant goes on to the next stage if it scores this or better."""


class ScoreSettings(Section):
    direction: Annotated[Direction, BeforeValidator(_direction)]
    """`minimize` or `maximize`."""
    name: str = "score"
    """The key of the score in what the scorer returns."""
    description: str = ""
    """What the score means, for briefs."""
    bounded: bool = False
    """Whether the score has a known optimum. Kept for Darwin Derby; it changes nothing."""
    timeout: Seconds = 900
    """Time allowed for each call of the scorer."""
    noisy: bool = False
    """Re-score the seed and each would-be best on fresh seeds."""
    repeats: Annotated[int, Field(ge=2, le=10_000)] = 8
    """How many fresh seeds, for a noisy problem."""
    stages: tuple[Stage, ...] = ()
    """Cheap stages before `score`, each `{function: NAME, threshold: NUMBER}`."""

    @property
    def last_stage(self) -> int:
        return len(self.stages) + 1


class GateSettings(Section):
    compile: Command | None = None
    """A command that builds the variant. Python, JSON, YAML and TOML files are always parsed."""
    forbid: Regexes = ()
    """Regular expressions that no mutable file may match."""
    smoke: Command | None = None
    """A command that must succeed."""
    reproduce: bool = True
    """With `mutator.self`, reject a child that cannot make a child."""
    guards: Guards = ()
    """Conditions on the scorer's metrics, such as `error_rate < 0.1`."""
    timeout: Seconds = 300
    """Time allowed for each command of the gate."""
    max_files: Count = 100_000
    """Files that a variant may hold."""
    max_size: Bytes = 256 << 20
    """Bytes that a variant may hold."""


MUTATOR_KINDS = ("command", "self", "plugin")


class MutatorSettings(Section):
    command: Command | None = None
    """An agent: a shell command that edits `state/`, run on the host."""
    self_: Command | None = Field(None, alias="self")
    """The parent's own improver: a command that runs in the sandbox."""
    plugin: str | None = None
    """A trusted Python function `mutate(files, rng)`, as `module:object`."""
    frozen: bool = False
    """With `self`, let the seed's improver make every child (a control)."""
    timeout: Seconds = 3600
    """Time allowed for each mutation."""
    confine: bool = True
    """Hide the scorer and the runs from the agent."""

    @property
    def is_offline(self) -> bool:
        """Whether children come from the problem's own code alone."""
        return bool(self.self_)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.self_, self.plugin))) > 1:
            raise ValueError("give only one of command, self and plugin")
        if self.frozen and not self.self_:
            raise ValueError("frozen needs a self-rewriting mutator (mutator.self)")
        return self


class SearchSettings(Section):
    strategy: Name = "archive"
    """A short name or `module:object`."""
    capacity: Annotated[int, Field(ge=1, le=10_000)] = 64
    """Members that the archive may hold."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The source of all randomness."""
    workers: Annotated[int, Field(ge=1, le=4096)] = 1
    """Attempts in progress at once."""
    window: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Attempt *i* sees exactly the attempts up to *i - window*, which makes a run repeatable."""


class StopSettings(Section):
    attempts: Annotated[int, Field(ge=0)] | None = None
    """Attempts after the seed, failed ones too."""
    time: Seconds | None = None
    """Running time, summed over resumes."""
    target: float | None = None
    """A score that is good enough."""
    stale: Count | None = None
    """Attempts in a row without a new best."""
    crashes: Count = 5
    """Failures of the mutator in a row. A variant's own improver does not count."""


class SandboxSettings(Section):
    backend: Name = "auto"
    """`auto`, `bwrap`, `docker`, `process` or `module:object`."""
    image: str | None = None
    """A Docker image. Naming one makes `auto` choose Docker."""
    python: str | None = None
    """The interpreter with the problem's dependencies; by default dgm's own, or the image's."""
    network: bool = False
    """Let variants and the scorer use the network."""
    mounts: Texts = ()
    """More host paths to show, read-only and at the same place."""
    env: Texts = ()
    """Variables to pass in: `NAME` takes your value, `NAME=VALUE` sets one."""
    gpus: Annotated[int, Field(ge=0)] = 0
    """NVIDIA GPUs to show."""
    memory: Annotated[Bytes, Field(ge=16 << 20)] = 2 << 30
    """Memory for all the processes of a command."""
    processes: Count = 512
    """Processes and threads at once."""
    disk: Bytes = 2 << 30
    """Bytes that may be written."""
    output: Bytes = 64 << 10
    """Bytes kept of a command's output. The middle of the rest is dropped."""


class Settings(Section):
    name: str
    """The problem's name."""
    description: str = ""
    """The goal, for briefs."""
    mutable: Texts = ()
    """Paths or globs under `state/` that may change; by default all. `state` means the same."""
    score: ScoreSettings
    gate: GateSettings = GateSettings()
    mutator: MutatorSettings = MutatorSettings()
    search: SearchSettings = SearchSettings()
    stop: StopSettings = StopSettings()
    sandbox: SandboxSettings = SandboxSettings()

    @classmethod
    def parse(cls, data: object, source: str = "") -> Settings:
        """Validate, or raise one InputError that names each bad setting."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = "; ".join(_explain(fault) for fault in error.errors())
            raise InputError(f"{source}: {faults}" if source else faults) from None

    @classmethod
    def homes_of(cls, key: str) -> list[str]:
        """The sections that have a setting of this name."""
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return [
            name
            for name, kind in kinds.items()
            if isinstance(kind, type) and issubclass(kind, Section) and key in kind.names()
        ]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def flat(self) -> dict[str, Any]:
        """The values by dotted name, such as `search.seed`."""
        return dict(_flatten(self.to_json()))

    def override(self, values: Mapping[str, Any]) -> Settings:
        """A copy with these values, given by dotted name. A mutator replaces the one there is."""
        data = self.to_json()
        if any(f"mutator.{kind}" in values for kind in MUTATOR_KINDS):
            data["mutator"] |= dict.fromkeys(MUTATOR_KINDS)
        for name, value in values.items():
            section, _, key = name.rpartition(".")
            target = data.setdefault(section, {}) if section else data
            if not isinstance(target, dict):
                raise InputError(f"unknown setting {name!r}")
            target[key] = value
        return Settings.parse(data)


def _flatten(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _explain(fault: Mapping[str, Any]) -> str:
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{where} is required"
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "model_type":
        problem = "expected `key: value` lines, indented alike"
    else:
        given = fault["input"]
        shown = repr(given)[:60] if isinstance(given, str | int | float) else type(given).__name__
        problem = f"{fault['msg'].removeprefix('Input ')}, not {shown}"
    return f"{where}: {problem}" if where else problem
