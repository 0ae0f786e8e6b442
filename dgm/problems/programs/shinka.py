"""ShinkaEvolve's task: `initial.*`, `evaluate.py` and perhaps the `run_evo.py` that starts it."""

from __future__ import annotations

import ast
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from archive.records import Failure, Result
from dgm.errors import InputError
from dgm.problems.problem import Problem, Scoring
from dgm.problems.programs.folder import METRIC, ProgramFolder, ProgramScorer
from dgm.problems.results import read_result
from dgm.settings.schema import Settings

log = logging.getLogger("dgm")


class ShinkaScorer(ProgramScorer):
    def score(self, scoring: Scoring) -> Result | Failure:
        """Of the metrics, only the score and the public ones are kept, since briefs show them."""
        if isinstance(said := scoring.call("shinka"), Failure):
            return said
        verdict, metrics = said["correct"], said["metrics"]
        if not verdict.get("correct"):
            error = str(verdict.get("error") or "no reason was given")
            return scoring.failure(f"it is incorrect: {error[:2000]}")
        public = metrics["public"] if isinstance(metrics.get("public"), dict) else {}
        feedback = metrics.get("text_feedback") or ""
        text = "\n".join(map(str, feedback)) if isinstance(feedback, list) else str(feedback)
        return read_result({**public, "feedback": text, METRIC: metrics.get(METRIC)}, METRIC)


def load_shinka(source: ProgramFolder, overrides: Mapping[str, Any]) -> Problem:
    script, description = source.folder / "run_evo.py", ""
    if script.is_file():
        description = _task_message(script)
        log.info("Not carried over from %s: all but the task's message.", script.name)
    settings = Settings.parse(source.settings(description)).override(overrides)
    return source.problem(settings, ShinkaScorer(source))


def _task_message(script: Path) -> str:
    """The text given a name such as `task_sys_msg`. The script is read and never run."""
    try:
        module = ast.parse(script.read_bytes(), script)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{script} is not valid Python: {error}") from error
    for node in ast.walk(module):
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))) | ast.keyword(
                str(name), ast.Constant(str(text))
            ) if name.lower().endswith("sys_msg"):
                return text
    return ""
