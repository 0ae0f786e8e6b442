"""The settings of a benchmark that stands in for a scorer."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BeforeValidator

from dgm.settings.sections import Command, Section, Texts, short_name


def _share_or_path(value: object) -> object:
    share = float(value) if isinstance(value, int | float) else None
    if isinstance(value, str):
        with suppress(ValueError):
            share = float(value.strip().removesuffix("%")) / (100 if "%" in value else 1)
    if share is not None and not 0 <= share < 1:
        raise ValueError(f"give a share from 0 to below 1, such as 0.3, or a path, not {value}")
    return value if share is None else share


Match = Literal["exact", "numeric", "judge"]


class SuiteSettings(Section):
    path: str | None = None
    """A benchmark: Harbor tasks, SWE-bench instances, Exercism exercises, HumanEval, or a table."""
    agent: Command | None = None
    """The command that works on a task, whose text it gets on standard input."""
    holdout: Annotated[float | str, BeforeValidator(_share_or_path)] = 0.3
    """The share of tasks to hold out, or the path of a second suite."""
    only: Texts = ()
    """The tasks to use, by id or by a glob such as `python/*`. `!ID` leaves one out."""
    match: Annotated[Match, BeforeValidator(short_name)] = "exact"
    """How a table's answers are compared: `exact`, `numeric`, or by a model with `judge`."""
    network: bool = False
    """Give the network to the containers of tasks that ask for it."""
    keep_processes: bool = False
    """Let what the agent started run on during a Harbor task's tests, as Harbor does."""
