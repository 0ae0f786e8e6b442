"""The kinds of problem on which arms can be compared."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dgm import plugins
from dgm.analysis.run import Run
from dgm.comparison.arms import STRATEGY, Changes, dotted
from dgm.comparison.fingerprint import fingerprint
from dgm.errors import InputError
from dgm.in_process import evolve
from dgm.settings import Settings

_PARTS = ("files", "mutate", "score", "gate", "holdout")
_PARTS_OF_AN_ARM = ("mutate", "gate")


class Functions:
    """The arguments of `dgm.evolve`."""

    source = None

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        try:
            inspect.signature(evolve).bind(**arguments)
        except TypeError as error:
            raise InputError(
                f"the problem must hold the arguments of dgm.evolve: {error}"
            ) from None
        if ours := arguments.keys() & {"seed", "out", "resume", "progress"}:
            raise InputError(f"leave {min(ours)} out of the problem; the comparison sets it")
        self._parts = {name: arguments.get(name) for name in _PARTS}
        others = {name: arguments[name] for name in arguments.keys() - {*_PARTS, "settings"}}
        self._changes = dotted(others) | dotted(arguments.get("settings") or {})
        # What a first run loads and looks up, every forked run then inherits.
        evolve({"a": ""}, lambda files, _: files, len, attempts=1)

    def settings(self, changes: Changes) -> Settings:
        _, values = self._split(changes)
        if values.get("mutator.frozen"):
            raise InputError(
                "frozen needs a problem folder with mutator.self. With functions, give the arm "
                'a mutate of its own, as in arms={"frozen": {"mutate": function}}'
            )
        return Settings.parse({"name": "evolve", "score": {"direction": "maximize"}}).override(
            values
        )

    def fingerprints(self, changes: Changes) -> dict[str, str]:
        parts, _ = self._split(changes)
        return {name: fingerprint(part) for name, part in parts.items()}

    def run(self, changes: Changes, seed: int, out: Path | None) -> Run:
        parts, values = self._split(changes)
        return evolve(**parts, seed=seed, settings=values, out=out, resume=True)

    def _split(self, changes: Changes) -> tuple[dict[str, Any], Changes]:
        values = self._changes | changes
        own = {name: values.pop(name) for name in _PARTS_OF_AN_ARM if name in values}
        strategy = values.get(STRATEGY) or "archive"
        values[STRATEGY] = plugins.name_of(strategy)
        return self._parts | own | {"strategy": strategy}, values
