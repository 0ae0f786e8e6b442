"""Archive-based evolutionary self-rewrite: the Darwin Gödel Machine pattern."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archive.members import Archive
    from archive.records import Eviction
    from archive.search import Strategy
    from dgm.analysis.run import Run, open_run
    from dgm.errors import InputError, RunError
    from dgm.in_process import evolve

__all__ = [
    "Archive",
    "Eviction",
    "InputError",
    "Run",
    "RunError",
    "Strategy",
    "evolve",
    "open_run",
]

# Each name is imported when first used, so that the command line starts at once.
_HOMES = {
    "Archive": "archive.members",
    "Eviction": "archive.records",
    "InputError": "dgm.errors",
    "Run": "dgm.analysis.run",
    "RunError": "dgm.errors",
    "Strategy": "archive.search",
    "evolve": "dgm.in_process",
    "open_run": "dgm.analysis.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dgm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
