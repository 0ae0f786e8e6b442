"""Freeze the scenarios of the present format: python -m tests.frozen.freeze [NAME ...]

Each becomes an archive of its files, with `then.json` for how it read at that point, and
`next.json` for how it read once that same dgm had carried it on.
"""

import json
import shutil
import sys
import tarfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from archive.formats import FORMAT

scenarios = import_module(f"tests.frozen.scenarios_{FORMAT}")


def freeze(name, scenario, to):
    # A run records where its problem was, so it is made in a place that is nobody's own.
    work, kept = Path("/tmp/frozen", name), Path("/tmp/frozen/kept")
    work.mkdir(parents=True)
    with chdir(work):
        scenario.begin()
        shutil.copytree(work, kept, ignore=shutil.ignore_patterns("__pycache__", "*-shm"))
        (kept / "then.json").write_text(json.dumps(scenarios.record(scenario)))
        scenario.carry_on()
        (kept / "next.json").write_text(json.dumps(scenarios.record(scenario)))
    with tarfile.open(to / f"{name}.tar.xz", "x:xz") as archive:
        archive.add(kept, ".")
    shutil.rmtree(work.parent)


if __name__ == "__main__":
    sys.tracebacklimit = 0  # A failure's log would otherwise name the paths of this checkout.
    folder = Path(__file__).resolve().with_name(f"format-{FORMAT}") / "scenarios"
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:] or scenarios.SCENARIOS:
        freeze(name, scenarios.SCENARIOS[name], folder)
