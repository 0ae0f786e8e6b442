"""Archive-based evolutionary self-rewrite: the Darwin Gödel Machine pattern."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archive.members import Archive
    from archive.records import Eviction
    from archive.search import Strategy
    from dgm.analysis.run import Run, open_run
    from dgm.comparison.result import Comparison
    from dgm.comparison.running import compare
    from dgm.errors import InputError, RunError
    from dgm.in_process import evolve
    from dgm.launch import resume, run

__all__ = [
    "Archive",
    "Comparison",
    "Eviction",
    "InputError",
    "Run",
    "RunError",
    "Strategy",
    "compare",
    "evolve",
    "open_run",
    "resume",
    "run",
]

# Each name is imported when first used, so that the command line starts at once.
_HOMES = {
    "Archive": "archive.members",
    "Comparison": "dgm.comparison.result",
    "Eviction": "archive.records",
    "InputError": "dgm.errors",
    "Run": "dgm.analysis.run",
    "RunError": "dgm.errors",
    "Strategy": "archive.search",
    "compare": "dgm.comparison.running",
    "evolve": "dgm.in_process",
    "open_run": "dgm.analysis.run",
    "resume": "dgm.launch",
    "run": "dgm.launch",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dgm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
