"""Where a problem's suite lies, and how it takes the scorer's place."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from archive.records import Direction
from archive.tree import digest
from dgm.errors import InputError
from dgm.problems.functions import FunctionScorer, forms_in
from dgm.settings.schema import Settings

_NAMES = {"suite.path": "suite", "suite.holdout": "held-out"}


@dataclass(frozen=True)
class SuitePaths:
    """By the setting that names each: `suite.path`, and perhaps `suite.holdout`."""

    given: Mapping[str, Path]

    @classmethod
    def of(cls, settings: Settings, folder: Path) -> SuitePaths:
        suite, given = settings.suite, {}
        for setting, path in zip(_NAMES, (suite.path, suite.holdout), strict=True):
            if suite.path and isinstance(path, str):
                given[setting] = found = (folder / os.path.expanduser(path)).resolve()
                if not found.exists():
                    raise InputError(f"{setting}: {found} does not exist")
                for public in ((folder / name).resolve() for name in ("state", "context")):
                    if found.is_relative_to(public) or public.is_relative_to(found):
                        raise InputError(
                            f"{setting}: {found} overlaps {public.name}/, which the agent reads; "
                            "keep the tasks in a folder of their own"
                        )
        return cls(given)

    @property
    def sources(self) -> dict[str, Path]:
        return {self.packed[setting]: path for setting, path in self.given.items()}

    @property
    def packed(self) -> dict[str, str]:
        """The settings that lead to them in a folder that holds the `sources`."""
        return {setting: f"{_NAMES[setting]}/{path.name}" for setting, path in self.given.items()}

    def scorer(
        self,
        folder: Path,
        settings: Settings,
        context: Mapping[str, Path],
        extras: Mapping[str, Path],
    ) -> FunctionScorer:
        """The user's own `trial`, if there is one, or else a scorer with no code of theirs."""
        file, suite = folder / "scoring" / "score.py", settings.suite
        if file.exists():
            if (forms := forms_in(file)).keys() & {"score", "tasks"} or "trial" not in forms:
                raise InputError(
                    f"{file} and the suite would both score; beside a table it may define `trial`, "
                    "and neither `score` nor `tasks`"
                )
            scorer = FunctionScorer.find(folder, settings, context, extras)
        elif not suite.agent:
            raise InputError(
                "suite.agent is missing; give a command, such as python3 state/agent.py"
            )
        elif settings.score.direction is not Direction.MAXIMIZE or settings.score.stages:
            raise InputError("a suite's score has no stages, and its direction is maximize")
        else:
            scorer = FunctionScorer(sources=context, refereed=True, has_tasks=True)
        share = suite.holdout if isinstance(suite.holdout, float) else None
        rules = repr(
            (suite.agent, share, suite.only, suite.match, suite.network, suite.keep_processes)
        )
        terms = {"the suite's settings": digest(rules.encode())}
        return replace(scorer, sources={**scorer.sources, **self.sources}, terms=terms)
