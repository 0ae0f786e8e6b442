"""Compare the route example's improver with frozen ones, in the sandbox. A second call carries on.

python -m experiments.route.study FOLDER [SEEDS]
"""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd

import dgm
from dgm.examples import EXAMPLES

TABLE = Path(__file__).with_name("results.csv")
FROZEN = {"mutator.frozen": True}


def tutored(folder: Path) -> Path:
    """A copy of the example whose improver only reverses, which is known to suit a round trip."""
    shutil.copytree(EXAMPLES["route"], folder, dirs_exist_ok=True)
    improver = folder / "state" / "improver.py"
    improver.write_text(re.sub(r'(?<!"reverse"): 1\.0,', ": 0.0,", improver.read_text()))
    return folder


def main(folder: Path, seeds: int = 20) -> None:
    arms = {"self-editing": {"mutator.frozen": False}, "frozen": FROZEN}
    comparison = dgm.compare(
        EXAMPLES["route"], arms=arms, baseline="frozen", seeds=seeds, out=folder / "comparison"
    )
    print(comparison)
    rows = comparison.runs()[["arm", "seed", "best"]].to_dict("records")
    problem = tutored(folder / "tutored")
    for seed in range(seeds):
        out = folder / f"tutored-{seed}"
        run = (
            dgm.resume(out)
            if out.exists()
            else dgm.run(problem, seed=seed, settings=FROZEN, out=out)
        )
        rows.append({"arm": "tutored", "seed": seed, "best": run.best.score})
    pd.DataFrame(rows).round(1).to_csv(TABLE, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
