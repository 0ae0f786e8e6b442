"""The two kinds of problem on which arms are compared, behind the same three methods."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dgm import launch, plugins
from dgm.analysis.run import Run
from dgm.comparison.arms import STRATEGY, Changes, dotted
from dgm.comparison.fingerprint import fingerprint
from dgm.errors import InputError
from dgm.in_process import evolve
from dgm.problems import load_problem
from dgm.scoring.version import ScorerVersion
from dgm.settings import Settings

_PARTS = ("files", "mutate", "score", "gate", "holdout")
_PARTS_OF_AN_ARM = ("mutate", "gate")


class Folder:
    """What `dgm.run` takes."""

    def __init__(self, path: Path) -> None:
        self._problem = load_problem(path)
        self.path = self._problem.path
        self._content = self._read_content()

    def settings(self, changes: Changes) -> Settings:
        _, values = self._split(changes)
        return self._problem.settings.override(values)

    def fingerprints(self, changes: Changes) -> dict[str, str]:
        objects, _ = self._split(changes)
        return self._content | {name: fingerprint(part) for name, part in objects.items()}

    def run(self, changes: Changes, seed: int, out: Path | None) -> Run:
        now = Folder(self.path)
        if (now._content, now.settings(changes)) != (self._content, self.settings(changes)):
            raise InputError(f"{self.path} has changed since the comparison began; undo that")
        objects, values = self._split(changes)
        return launch.run(
            self.path, **objects, seed=seed, settings=values, out=out, resume=True, progress=False
        )

    def _read_content(self) -> dict[str, str]:
        return {
            "the seed": self._problem.seed().hash,
            "the scorer": ScorerVersion(self._problem.scorer.sources).fingerprint,
        }

    def _split(self, changes: Changes) -> tuple[dict[str, Any], Changes]:
        objects, values = {}, dict(changes)
        if not isinstance(values.get(STRATEGY), str | None):
            objects["strategy"] = values[STRATEGY]
            values[STRATEGY] = plugins.name_of(values[STRATEGY])
        if callable(values.get("mutate")):
            objects["mutate"] = values.pop("mutate")
            values["mutator.plugin"] = plugins.name_of(objects["mutate"])
        return objects, values


class Functions:
    """What `dgm.evolve` takes."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        try:
            inspect.signature(evolve).bind(**arguments)
        except TypeError as error:
            raise InputError(f"a problem needs the arguments of dgm.evolve: {error}") from None
        if ours := arguments.keys() & {"seed", "out", "resume", "progress"}:
            raise InputError(f"leave {min(ours)} out of the problem; the comparison sets it")
        self._parts = {name: arguments.get(name) for name in _PARTS}
        others = {name: arguments[name] for name in arguments.keys() - {*_PARTS, "settings"}}
        self._changes = dotted(others) | dotted(arguments.get("settings") or {})
        # What a first run loads and looks up, every forked run then inherits.
        evolve({"a": ""}, lambda files, _: files, len, attempts=1)

    def settings(self, changes: Changes) -> Settings:
        _, values = self._split(changes)
        if any(name.startswith(("mutator.", "sandbox.")) for name in values):
            raise InputError(
                "frozen, and the other mutator and sandbox settings, need a problem folder. With "
                'functions, give the arm its own, as in arms={"frozen": {"mutate": function}}'
            )
        plain = Settings.parse({"name": "evolve", "score": {"direction": "maximize"}})
        return plain.override(values)

    def fingerprints(self, changes: Changes) -> dict[str, str]:
        parts, _ = self._split(changes)
        return {name: fingerprint(part) for name, part in parts.items()}

    def run(self, changes: Changes, seed: int, out: Path | None) -> Run:
        parts, values = self._split(changes)
        return evolve(**parts, seed=seed, settings=values, out=out, resume=True, progress=False)

    def _split(self, changes: Changes) -> tuple[dict[str, Any], Changes]:
        values = self._changes | changes
        own = {name: values.pop(name) for name in _PARTS_OF_AN_ARM if name in values}
        strategy = values.get(STRATEGY) or "archive"
        values[STRATEGY] = plugins.name_of(strategy)
        return self._parts | own | {"strategy": strategy}, values
