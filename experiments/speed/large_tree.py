"""A child that changes three of 50,000 files: python experiments/speed/large_tree.py [SANDBOX]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dgm
from dgm.results.run import history_of

FILES, PER_FOLDER, WARM_UP, MEASURED = 50_000, 100, 5, 20
AGENT = "for n in 1 2 3; do echo $DGM_ATTEMPT >> state/d$n/e$((DGM_SEED % 10))/f$n.txt; done"
SCORER = "def score():\n    return {'score': len(open('state/d1/e0/f1.txt').read())}\n"


def write_problem(folder):
    for number in range(FILES):
        group = number // PER_FOLDER
        path = folder / f"state/d{group // 10}/e{group % 10}/f{number % PER_FOLDER}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number}\n" * 50)
    (folder / "scoring").mkdir()
    (folder / "scoring/score.py").write_text(SCORER)
    (folder / "problem.yaml").write_text("name: large\nscore: {direction: maximize}\n")


def main(sandbox="auto"):
    with tempfile.TemporaryDirectory() as name:
        problem, out = Path(name, "problem"), Path(name, "run")
        write_problem(problem)
        began = time.monotonic()
        sum(path.lstat().st_size for path in (problem / "state").glob("*/*/*"))
        walk = time.monotonic() - began
        dgm.run(problem, agent=AGENT, attempts=0, sandbox=sandbox, out=out)
        before = (out / "run.sqlite").stat().st_size
        run = dgm.resume(out, attempts=WARM_UP + MEASURED)
        elapsed = history_of(run).ledger.elapsed()
        each = np.diff([elapsed[n] for n in range(WARM_UP, WARM_UP + MEASURED + 1)]).mean()
        growth = ((out / "run.sqlite").stat().st_size - before) / (WARM_UP + MEASURED)
        assert not run.status()["failures"]
        print(f"{run.status()['sandbox']}: {each:.2f} s and {growth / 1000:.0f} KB an attempt")
        print(f"  {each / walk:.1f} times one walk of the tree with pathlib")
        print(f"  warm-up: {elapsed[WARM_UP]:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
