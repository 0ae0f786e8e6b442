"""Run the bin-packing study and write its table. A second call carries on where the first stopped.

python -m experiments.binpack.study FOLDER [ATTEMPTS]
"""

import re
import sys
from pathlib import Path

import pandas as pd

import dgm
from experiments.binpack import agent

TABLE = Path(__file__).with_name("results.csv")
OWN_FILE = re.compile(r"(?m)^\+\+\+ b/.*(improver|edits|drafts)\.py$")
ARMS = {"archive": "archive", "greedy": "greedy", "frozen": {"mutate": agent.mutate_frozen}}


def self_edits(run: dgm.Run) -> dict[str, int]:
    """If selection favoured some self-edits, the winner's ancestors would have more than others."""
    attempts, ancestors = run.attempts(), run.ancestry()[1:]
    children = attempts[attempts.status == "scored"][1:]

    def edited(rows: pd.DataFrame) -> int:
        pairs = zip(rows.parent, rows.id, strict=True)
        return sum(bool(OWN_FILE.search(run.diff(parent, child))) for parent, child in pairs)

    return {
        "ancestors": len(ancestors),
        "ancestors_self_edited": edited(ancestors),
        "children": len(children),
        "children_self_edited": edited(children),
    }


def main(folder: Path, attempts: int = 5000) -> None:
    comparison = dgm.compare(
        agent.problem(),
        arms=ARMS,
        seeds=10,
        attempts=attempts,
        settings={"search.window": 4},
        out=folder,
        progress=True,
    )
    rows = [
        row | self_edits(dgm.open_run(folder / "arms" / row["arm"] / f"seed-{row['seed']}"))
        for row in comparison.runs()[["arm", "seed", "best", "holdout"]].to_dict("records")
    ]
    pd.DataFrame(rows).round(4).to_csv(TABLE, index=False)
    print(comparison)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
