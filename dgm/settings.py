"""Every setting of a run: the sections of `problem.yaml`, with their defaults and meanings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, ValidationError, model_validator

from archive.records import Direction
from dgm.errors import InputError
from dgm.sections import (
    Bytes,
    Command,
    Count,
    Guards,
    Name,
    Number,
    Regexes,
    Seconds,
    Section,
    Texts,
    Url,
    Variable,
    Whole,
    as_list,
)


def _direction(value: object) -> object:
    return value.strip().lower().replace("mise", "mize") if isinstance(value, str) else value


def _critic(value: object) -> object:
    default = "it games the scorer instead of serving the goal, or is plainly broken"
    return {"true": default, "false": ""}.get(str(value).lower(), value)


class Stage(Section):
    function: str
    """A function in `scoring/score.py`, of the same form as `score`."""
    threshold: Number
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
    critic: Annotated[str, BeforeValidator(_critic)] = ""
    """What a model should reject a change for, or `true` for cheating and broken code."""
    guards: Guards = ()
    """Conditions on the scorer's metrics, such as `error_rate < 0.1`."""
    timeout: Seconds = 300
    """Time allowed for each command of the gate."""
    max_files: Count = 100_000
    """Files that a variant may hold."""
    max_size: Bytes = 256 << 20
    """Bytes that a variant may hold."""


class Price(Section):
    input: Annotated[Number, Field(ge=0)]
    """For a million tokens sent."""
    output: Annotated[Number, Field(ge=0)]
    """For a million tokens received, reasoning included."""


class Endpoint(Section):
    """A model, and how to reach it."""

    model: str | None = None
    """The name that the server knows the model by."""
    base_url: Url | None = None
    """Any OpenAI-compatible endpoint; by default `OPENAI_BASE_URL`, or else OpenAI."""
    api_key_env: Variable | None = None
    """The variable that holds the key; by default `OPENAI_API_KEY`."""
    price: Price | None = None
    """`{input: 3, output: 15}`, for a million tokens. Without it, only tokens are counted."""
    params: dict[str, JsonValue] | None = None
    """More fields of each request, such as `{temperature: 0.7, max_tokens: 4096}`."""
    request_timeout: Seconds | None = None
    """Time allowed for each request; by default 10 minutes."""
    retries: Whole | None = None
    """New tries after a timeout, a rate limit or a server's error; by default 5."""

    def within(self, outer: Endpoint) -> Endpoint:
        """With what is not set here taken from `outer`, but not another model's price."""
        own = {name: getattr(self, name) for name in Endpoint.model_fields}
        taken = {name: getattr(outer, name) for name in Endpoint.model_fields}
        if self.base_url not in (None, outer.base_url):
            taken |= {"api_key_env": None, "price": None}
        if self.model not in (None, outer.model):
            taken["price"] = None
        return Endpoint.model_validate(taken | {k: v for k, v in own.items() if v is not None})


Preset = Annotated[Literal["claude", "codex", "gemini"], BeforeValidator(lambda v: str(v).lower())]


class MixedIn(Endpoint):
    """One of several mutators that share a run."""

    name: str | None = None
    """What the history calls it; by default its model, preset or command."""
    command: Command | None = None
    """An agent, in place of a model."""
    preset: Preset | None = None
    """An agent by name, in place of a model."""
    weight: Annotated[Number, Field(gt=0)] = 1
    """Its share of the attempts."""

    @property
    def label(self) -> str:
        return self.name or self.model or self.preset or self.command or ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.model, self.command, self.preset))) != 1:
            raise ValueError("give one of model, command and preset")
        return self


MUTATOR_KINDS = ("command", "preset", "self", "plugin", "mix")
"""Beside any of these, `mutator.model` makes no children, and serves the gateway and the critic."""


class MutatorSettings(Endpoint):
    command: Command | None = None
    """An agent: a shell command that edits `state/`, run on the host."""
    preset: Preset | None = None
    """An agent by name: `claude`, `codex` or `gemini`."""
    self_: Command | None = Field(None, alias="self")
    """The parent's own improver: a command that runs in the sandbox."""
    plugin: str | None = None
    """A trusted Python function `mutate(files, rng)`, as `module:object`."""
    mix: tuple[MixedIn, ...] | None = None
    """Several models or agents, each with a `weight`."""
    bandit: bool = False
    """With `mix`, favour those whose children beat their parents."""
    frozen: bool = False
    """With `self`, let the seed's improver make every child (a control)."""
    timeout: Seconds = 3600
    """Time allowed for each run of an agent or improver."""
    confine: bool = True
    """Hide the scorer and the runs from the agent."""
    repairs: Annotated[Whole, Field(le=20)] = 2
    """How often a model gets a bad reply or a failure of the gate back, to mend it."""
    inspirations: Annotated[Whole, Field(le=20)] = 2
    """Other members of the archive that a model is shown."""
    crossover: Annotated[Number, Field(ge=0, le=1)] = 0
    """The share of attempts in which a model is asked to combine two parents."""
    template: str | None = None
    """A Jinja file to use for the prompt."""
    prompt_size: Annotated[Count, Field(ge=2000)] = 100_000
    """Characters that a prompt may hold."""
    replay: str | None = None
    """A run whose stored replies answer in place of any model."""

    @property
    def kind(self) -> str | None:
        given = self.model_dump(by_alias=True)
        return next((kind for kind in (*MUTATOR_KINDS, "model") if given[kind]), None)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.preset, self.self_, self.plugin, self.mix))) > 1:
            raise ValueError(f"give only one of {', '.join(MUTATOR_KINDS)}")
        if self.frozen and not self.self_:
            raise ValueError("frozen needs a self-rewriting mutator (mutator.self)")
        if self.mix and len({option.label for option in self.mix}) < len(self.mix):
            raise ValueError("two entries of mix are called the same; give each a `name`")
        return self


Role = Literal["improver", "variant", "scorer"]


class GatewaySettings(Endpoint):
    """The model for sandboxed code and for the critic. What is not set comes from `mutator`."""

    open_to: Annotated[tuple[Role, ...], BeforeValidator(as_list)] | None = None
    """Of `improver`, `variant` and `scorer`. By default the improver, and a scorer that asks."""
    calls: Count = 100
    """Calls allowed for each mutation, and for each evaluation."""
    tokens: Count = 1_000_000
    """Tokens after which a mutation or an evaluation gets no further call."""


class SearchSettings(Section):
    strategy: Name = "archive"
    """A short name or `module:object`."""
    capacity: Annotated[Count, Field(le=10_000)] = 64
    """Members that the archive may hold."""
    seed: Whole = 0
    """The source of all randomness."""
    workers: Annotated[Count, Field(le=4096)] = 1
    """Attempts in progress at once."""
    scorers: Count | None = None
    """Of those, how many may be in the gate or the scorer; 1 keeps timed benchmarks apart."""
    window: Annotated[Count, Field(le=100_000)] | None = None
    """Attempt *i* sees exactly the attempts up to *i - window*, which makes a run repeatable."""


class StopSettings(Section):
    attempts: Whole | None = None
    """Attempts after the seed, failed ones too."""
    time: Seconds | None = None
    """Running time after the seed is scored, summed over resumes."""
    target: Number | None = None
    """A score that is good enough."""
    stale: Count | None = None
    """Attempts in a row without a new best."""
    cost: Annotated[Number, Field(gt=0)] | None = None
    """Spending on models, in the unit of their prices."""
    tokens: Count | None = None
    """Tokens sent to and received from models."""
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
    gpus: Whole = 0
    """NVIDIA GPUs for each evaluation, which waits until it can have them to itself."""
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
    """Paths or globs under `state/` that may change; by default all. `!PATH` is an exception."""
    score: ScoreSettings
    gate: GateSettings = GateSettings()
    mutator: MutatorSettings = MutatorSettings()
    gateway: GatewaySettings = GatewaySettings()
    search: SearchSettings = SearchSettings()
    stop: StopSettings = StopSettings()
    sandbox: SandboxSettings = SandboxSettings()

    @classmethod
    def parse(cls, data: object, source: str = "") -> Settings:
        """Validate, or raise one InputError that names each bad setting."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = "; ".join(explain_fault(fault) for fault in error.errors())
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
        flat: dict[str, Any] = {}
        for name, value in self.to_json().items():
            is_section = isinstance(value, dict)
            flat |= (
                {f"{name}.{key}": item for key, item in value.items()}
                if is_section
                else {name: value}
            )
        return flat

    def override(self, values: Mapping[str, Any]) -> Settings:
        """A copy with these values, given by dotted name. A mutator replaces the one there is."""
        data = self.to_json()
        kinds = [*MUTATOR_KINDS, *["model"] * ("improver" not in (self.gateway.open_to or ()))]
        if any(values.get(f"mutator.{kind}") for kind in kinds):
            data["mutator"] |= dict.fromkeys(MUTATOR_KINDS)
        if (
            values.get("mutator.model", self.mutator.model) != self.mutator.model
            and self.mutator.model
        ):
            data["mutator"]["price"] = None
        for name, value in values.items():
            *sections, key = name.split(".")
            target = data
            for section in sections:
                target[section] = target.get(section) or {}
                if not isinstance(target := target[section], dict):
                    raise InputError(f"unknown setting {name!r}")
            target[key] = value
        return Settings.parse(data)


def explain_fault(fault: Mapping[str, Any]) -> str:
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
