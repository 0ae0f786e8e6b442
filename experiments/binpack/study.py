"""Run the bin-packing study and write its table. A second call carries on where the first stopped.

python -m experiments.binpack.study FOLDER
"""

import sys
from pathlib import Path

import dgm
from experiments.binpack import agent

TABLE = Path(__file__).with_name("results.csv")
ARMS = {"archive": "archive", "greedy": "greedy", "frozen": {"mutate": agent.mutate_frozen}}


def main(folder: Path) -> None:
    comparison = dgm.compare(
        agent.problem(),
        arms=ARMS,
        seeds=10,
        attempts=5000,
        settings={"search.window": 4},
        out=folder,
        keep_runs=False,
        progress=True,
    )
    comparison.runs()[["arm", "seed", "best", "holdout"]].round(4).to_csv(TABLE, index=False)
    print(comparison)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
