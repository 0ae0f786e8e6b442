"""Problems as they lie on disk, and the one type that the rest of dgm knows them by."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dgm.examples import EXAMPLES
from dgm.problems.folder import load_folder
from dgm.problems.problem import Problem


def load_problem(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Problem:
    """Read a problem or a bundled example. `overrides` are settings by dotted name."""
    found = Path(path).expanduser()
    if not found.exists():
        found = EXAMPLES.get(str(path), found)
    return load_folder(found, overrides or {})
