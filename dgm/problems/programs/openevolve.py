"""OpenEvolve's task: `initial_program.*`, `evaluator.py` and perhaps `config.yaml`."""

from __future__ import annotations

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from archive.records import Failure, Result
from dgm.errors import InputError
from dgm.problems.functions import forms_in
from dgm.problems.problem import Problem, Scoring
from dgm.problems.programs.folder import METRIC, ProgramFolder, ProgramScorer
from dgm.problems.results import read_result
from dgm.problems.yaml_file import read_yaml
from dgm.settings.schema import Settings

STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")

log = logging.getLogger("dgm")


class _ListedModel(BaseModel):
    name: str
    weight: float = 1
    api_base: str | None = None


class _Config(BaseModel):
    """The settings that are carried over. Those that decide a score have OpenEvolve's defaults."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("__", "."))

    max_iterations: int | None = None
    random_seed: int | None = None
    diff_based_evolution: bool = True
    prompt__system_message: str = ""
    llm__api_base: str | None = None
    llm__api_key: str = ""
    llm__models: tuple[_ListedModel, ...] = ()
    llm__primary_model: str | None = None
    llm__primary_model_weight: float = 1
    llm__secondary_model: str | None = None
    llm__secondary_model_weight: float = 0.2
    llm__temperature: float | None = None
    llm__max_tokens: int | None = None
    llm__timeout: float | None = None
    llm__retries: int | None = None
    database__feature_dimensions: tuple[str, ...] = ()
    evaluator__timeout: float = 300
    evaluator__cascade_evaluation: bool = True
    evaluator__cascade_thresholds: tuple[float, ...] = (0.5, 0.75)


class OpenEvolveScorer(ProgramScorer):
    def __init__(
        self, source: ProgramFolder, functions: Sequence[str], features: Sequence[str]
    ) -> None:
        super().__init__(source)
        self._functions, self._features = functions, features
        self.terms = {"the stages and feature dimensions": " ".join([*functions, *features])}

    def score(self, scoring: Scoring) -> Result | Failure:
        """Go through the cascade. The numbers of a later stage overwrite those of earlier ones."""
        thresholds = [stage.threshold for stage in scoring.settings.stages]
        numbers: dict[str, float] = {}
        artifacts: dict[str, str] = {}
        for stage, function in enumerate(self._functions, 1):
            if isinstance(said := scoring.call(function), Failure):
                return said
            numbers |= {name: said["metrics"][name] for name in said["numeric"]}
            artifacts |= said["artifacts"]
            error = said["metrics"].get("error")
            if stage > 1:
                numbers.pop("error", None)
            if stage > len(thresholds) or not _fitness(numbers, ["error"]) >= thresholds[stage - 1]:
                break
        value = _fitness(numbers, self._features)
        feedback = "\n".join(f"{name}: {text}" for name, text in artifacts.items())
        if error and isinstance(error, str) and (value == 0 or not math.isfinite(value)):
            reason = f"the evaluator reports: {error[:2000]}\n{feedback[:2000]}".strip()
            return scoring.failure(reason)
        behavior = [numbers[name] for name in self._features if name in numbers]
        ours = {"behavior": behavior, "feedback": feedback}
        metrics = {METRIC: value, **numbers, **said["metrics"]}
        return read_result(metrics | {n: v for n, v in ours.items() if v}, METRIC, stage)


def _fitness(numbers: Mapping[str, float], left_out: Iterable[str]) -> float:
    """`combined_score`, or else the mean without flags, NaN and, if others remain, `left_out`."""
    if METRIC in numbers:
        return numbers[METRIC]
    plain = {n: v for n, v in numbers.items() if not isinstance(v, bool) and not math.isnan(v)}
    values = [value for name, value in plain.items() if name not in left_out] or [*plain.values()]
    return sum(values) / len(values) if values else math.nan


def load_openevolve(source: ProgramFolder, overrides: Mapping[str, Any]) -> Problem:
    file = source.folder / "config.yaml"
    config = _read_config(file) if file.exists() else _Config()
    thresholds, defined = config.evaluator__cascade_thresholds, forms_in(source.evaluator)
    functions: list[str] = []
    for name in STAGES[: len(thresholds) + 1] if config.evaluator__cascade_evaluation else ():
        if name not in defined:
            break
        functions.append(name)
    if not functions and "evaluate" not in defined:
        raise InputError(f"{source.evaluator} defines no function evaluate")
    stages = [
        {"function": f, "threshold": t} for f, t in zip(functions[:-1], thresholds, strict=False)
    ]
    whole = "" if config.diff_based_evolution else "\n\nWrite the whole program again."
    data = source.settings(
        config.prompt__system_message + whole,
        score={"timeout": config.evaluator__timeout, "stages": stages},
        mutator=_mutator(config),
        search={"seed": config.random_seed},
        stop={"attempts": config.max_iterations},
    )
    settings = Settings.parse(data, str(file)).override(overrides)
    scorer = OpenEvolveScorer(
        source, functions or ["evaluate"], config.database__feature_dimensions
    )
    return source.problem(settings, scorer)


def _read_config(file: Path) -> _Config:
    flat: dict[str, Any] = {}
    for name, value in read_yaml(file).items():
        inner = {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
        flat |= {str(name): value} if inner is None else inner
    flat = {name: value for name, value in flat.items() if value is not None}
    try:
        config = _Config.model_validate(flat)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{file}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    carried = {field.alias for field in _Config.model_fields.values()}
    if not _key_variable(config):
        carried.remove("llm.api_key")
    if dropped := [name for name in flat if name not in carried]:
        log.info("Not carried over from %s: %s.", file.name, ", ".join(dropped))
    return config


def _key_variable(config: _Config) -> str | None:
    """A key that is written out is never taken, since settings are stored with the run."""
    match = re.fullmatch(r"\$\{(\w+)\}", config.llm__api_key)
    return match[1] if match else None


def _mutator(config: _Config) -> dict[str, Any]:
    named = (
        (config.llm__primary_model, config.llm__primary_model_weight),
        (config.llm__secondary_model, config.llm__secondary_model_weight),
    )
    weights: Counter[tuple[str, str | None]] = Counter()
    for model in config.llm__models or [_ListedModel(name=n, weight=w) for n, w in named if n]:
        weights.update({(model.name, model.api_base): model.weight})
    mix = [{"model": m, "base_url": url, "weight": w} for (m, url), w in (+weights).items()]
    params = {"temperature": config.llm__temperature, "max_tokens": config.llm__max_tokens}
    common = {
        "base_url": config.llm__api_base,
        "api_key_env": _key_variable(config),
        "params": {name: value for name, value in params.items() if value is not None} or None,
        "request_timeout": config.llm__timeout,
        "retries": config.llm__retries,
    }
    if len(mix) == 1 and not mix[0]["base_url"]:
        return {**common, "model": mix[0]["model"]}
    return {**common, "mix": mix or None}
