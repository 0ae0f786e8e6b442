"""What the two kinds of task folder have in common."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dgm.errors import InputError
from dgm.folders import holds_run
from dgm.problems import tools
from dgm.problems.checkout import LITTER
from dgm.problems.problem import Problem, Scorer
from dgm.problems.project import is_environment
from dgm.settings.schema import Settings

METRIC = "combined_score"
ADAPTER = Path(__file__).with_name("dgm_task.py")

_OUTPUTS = ("openevolve_output*", "results", "results_*")
_WITH_KEYS = ("config*.yaml", "config*.yml", ".env*")
_BLOCKS = "Change only what lies between the lines EVOLVE-BLOCK-START and EVOLVE-BLOCK-END."


@dataclass(frozen=True)
class ProgramFolder:
    """`path` is what the user named: the folder, or the program in it."""

    path: Path
    program: Path
    evaluator: Path

    @classmethod
    def find(cls, path: Path, stem: str, evaluator: str) -> ProgramFolder | None:
        folder = (path if path.is_dir() else path.parent).resolve()
        programs = sorted(file for file in folder.glob(f"{stem}.*") if file.stem == stem)
        if not (path.exists() and programs and (folder / evaluator).is_file()):
            return None
        named = [path.name] if path.is_file() and path.name.startswith(stem) else []
        if len(programs) > 1 and not named:
            listed = " and ".join(file.name for file in programs)
            raise InputError(f"{folder} holds {listed}; name the one to evolve")
        program = folder / named[0] if named else programs[0]
        return cls(program if named else folder, program, folder / evaluator)

    @property
    def folder(self) -> Path:
        return self.evaluator.parent

    def settings(self, description: str, **sections: Mapping[str, Any]) -> dict[str, Any]:
        has_blocks = b"EVOLVE-BLOCK-START" in self.program.read_bytes()
        score = {"name": METRIC, "direction": "maximize", **sections.pop("score", {})}
        return {
            "name": self.folder.name,
            "description": f"{description.strip()}\n\n{_BLOCKS * has_blocks}".strip(),
            "mutable": [self.program.name],
            "score": score,
            **sections,
        }

    def problem(self, settings: Settings, scorer: Scorer) -> Problem:
        """The variant is the program alone."""
        hidden = [self.evaluator, *self._matching(*_WITH_KEYS, *_OUTPUTS)]
        shared, env = tools.toolchains([], self.folder, settings)
        return Problem(
            path=self.path,
            folder=self.folder,
            settings=tools.with_own_python(settings, self.folder),
            scorer=scorer,
            state="",
            context={},
            extras={n: path for n, path in self.beside.items() if path != self.evaluator.resolve()},
            secrets=tuple(path.resolve() for path in hidden),
            is_ignored=lambda path: path != self.program.name,
            toolchains=shared,
            env={**env, "DGM_PROGRAM": self.program.name},
            has_blocks=True,
        )

    @cached_property
    def beside(self) -> dict[str, Path]:
        """What the evaluator may read."""
        left_out = {self.program, *self._matching(".*", *_WITH_KEYS, *_OUTPUTS, *LITTER)}
        return {
            entry.name: entry.resolve()
            for entry in sorted(self.folder.iterdir())
            if entry not in left_out
            and (entry.is_file() or entry.is_dir())
            and not (is_environment(entry) or holds_run(entry))
        }

    def sources(self) -> dict[str, Path]:
        """The evaluator, and what it names beside it, directly or through other modules."""
        names = [self.evaluator.name]
        for name in names:
            if name.endswith(".py"):
                words = set(re.findall(r"[\w-]+", self.beside[name].read_text(errors="replace")))
                names += [n for n in self.beside if n not in names and n.split(".")[0] in words]
        return {name: self.beside[name] for name in names}

    def _matching(self, *patterns: str) -> list[Path]:
        return [path for pattern in patterns for path in sorted(self.folder.glob(pattern))]


class ProgramScorer:
    """Calls a function of the adapter, in the variant's box."""

    refereed = has_holdout = has_tasks = False
    module = ADAPTER.stem

    def __init__(self, source: ProgramFolder) -> None:
        self.sources = source.sources()
        self.terms: Mapping[str, str] = {}
        self.mounts = {**source.beside, ADAPTER.name: ADAPTER}
