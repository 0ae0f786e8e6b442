"""A scorer that is Python functions in `scoring/score.py`, in either of the two forms."""

from __future__ import annotations

import ast
import json
import symtable
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archive.records import Failure, Purpose, Result, Score
from archive.tree import Tree
from dgm.errors import InputError
from dgm.scoring.referee import HARNESS, HARNESS_MOUNT, MAX_MESSAGE, VariantSide, is_refusal
from dgm.scoring.results import read_result
from dgm.settings import Settings

if TYPE_CHECKING:
    from dgm.scoring.trial import Trial
    from dgm.workspaces.boxes import Boxes


@dataclass(frozen=True)
class FunctionScorer:
    """`shown` is what the scorer's box holds, which is the variant's box too unless refereed."""

    sources: Mapping[str, Path]
    shown: Mapping[str, Path]
    refereed: bool
    has_holdout: bool
    module: str = "scoring.score"
    terms: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def find(
        cls,
        folder: Path,
        settings: Settings,
        context: Mapping[str, Path],
        extras: Mapping[str, Path],
    ) -> FunctionScorer:
        """Read the form from the source, since no scorer is ever run outside a box."""
        file = folder / "scoring" / "score.py"
        forms = forms_in(file)
        used = ["score", *(stage.function for stage in settings.score.stages)]
        for name in used:
            if name not in forms:
                raise InputError(f"{file} defines no function {name}")
        used += ["holdout"] * ("holdout" in forms)
        for name in used:
            if forms[name] is not None and forms[name] != bool(forms["score"]):
                raise InputError(f"{file}: {name} and score must both take `variant`, or neither")
        sources = {"scoring": file.parent.resolve(), **context}
        # A dot file may hold keys, which a variant in the scorer's box could read.
        plain = {name: path for name, path in extras.items() if not name.startswith(".")}
        shown = {**plain, **sources, **HARNESS_MOUNT}
        return cls(sources, shown, bool(forms["score"]), "holdout" in used)

    @property
    def mounts(self) -> Mapping[str, Path]:
        return HARNESS_MOUNT if self.refereed else self.shown

    def score(self, trial: Trial) -> Result | Failure:
        """Go through the stages for as long as the variant meets their thresholds."""
        settings = trial.problem.settings.score
        if trial.job.purpose is Purpose.HOLDOUT:
            return self.call(trial, "holdout", settings.last_stage)
        metrics: dict[str, object] = {}
        for number, stage in enumerate([*settings.stages, None], 1):
            result = self.call(trial, stage.function if stage else "score", number)
            if isinstance(result, Failure):
                return result
            metrics |= result.metrics
            if stage and settings.direction.better(Score(stage.threshold, number), result.score):
                break
        return replace(result, metrics=metrics) if isinstance(result, Result) else result

    def call(self, trial: Trial, function: str, stage: int) -> Result | Failure:
        said, metric = self.ask(trial, function), trial.problem.settings.score.name
        return said if isinstance(said, Failure) else read_result(said, metric, stage)

    def ask(self, trial: Trial, function: str) -> Any:
        """What the function returns, as JSON, or else a Failure."""
        settings = trial.problem.settings.score
        place = (
            _with_linked_data(trial).open(Tree(), self.shown, ["scorer"])
            if self.refereed
            else nullcontext(trial.bench)
        )
        form = "refereed" if self.refereed else "shared"
        with place as bench:
            argv = [bench.box.python, *HARNESS, "score", self.module, function, form]
            with (
                bench.start(argv, trial.env, settings.timeout) as running,
                closing(VariantSide(trial, settings.timeout)) as variant,
            ):
                while True:
                    line = running.receive(MAX_MESSAGE) or b""
                    verb, _, text = line.partition(b" ")
                    if not (self.refereed and verb in VariantSide.VERBS):
                        break
                    running.send(variant.answer(verb, text))
                if is_refusal(line):
                    running.look_now()
                outcome = bench.finish(running)
        trial.record(function, outcome)
        if not outcome.ok or not verb:
            return Failure("score", f"scoring {outcome.cause}" + " and gave no result" * outcome.ok)
        if variant.unanswered_breach:
            return Failure("score", f"the variant {variant.unanswered_breach}")
        try:
            said = json.loads(text)
        except (ValueError, RecursionError):
            return Failure("score", "the scorer's result was garbled")
        if verb != b"value":
            reason = bench.relative(str(said)[:4000])
            return Failure("score", trial.advised(reason, reason))
        return said


def _with_linked_data(trial: Trial) -> Boxes:
    """Boxes in which the links in `scoring/` lead somewhere."""
    own = trial.problem.scorer.sources.values()
    return trial.boxes.revealing([p for p in trial.problem.secrets if p not in own and p.exists()])


def forms_in(file: Path) -> dict[str, bool | None]:
    """By each name that the file defines: whether it takes a variant, or None if it is no `def`."""
    try:
        source = file.read_bytes()
        module = ast.parse(source, file)
    except OSError as error:
        fix = "write a function `score` there (git may have left that folder out of a clone)"
        raise InputError(f"cannot read the scorer {file}: {error.strerror}; {fix}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file} is not valid Python: {error}") from error
    symbols = symtable.symtable(ast.unparse(module), str(file), "exec").get_symbols()
    forms: dict[str, bool | None] = {symbol.get_name(): None for symbol in symbols}
    forms.pop("holdout", None)  # A list of cases may well have that name.
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            positional = node.args.posonlyargs + node.args.args
            forms[node.name] = len(positional) > len(node.args.defaults)
    return forms
