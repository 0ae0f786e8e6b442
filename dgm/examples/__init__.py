"""The problems that `dgm try` runs. Each is an ordinary problem folder."""

from pathlib import Path

EXAMPLES = {
    file.parent.name.replace("_", "-"): file.parent
    for file in sorted(Path(__file__).resolve().parent.glob("*/problem.yaml"))
}
