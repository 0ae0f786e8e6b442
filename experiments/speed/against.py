"""The CPU time of an attempt, beside another installed dgm: python against.py OTHER_PYTHON

The two take turns, and each figure is the median of its rounds. Start-up is left out by timing a
short run too, and taking the difference.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from peers import DERBY

ROUNDS = 5
EVOLVE = "from engine import *; dgm.evolve(SEED, nudge, closeness, attempts={n}, out=%r)"
CASES = {
    "functions, in memory": (EVOLVE % None, 4000),
    "functions, on disk": (EVOLVE % "run", 4000),
    "an agent and a sandbox": ("import dgm, peers; dgm.run(agent=peers.AGENT, attempts={n})", 150),
}


def cpu_seconds(python, code):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in DERBY.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        here = f"import sys; sys.path.append({str(Path(__file__).resolve().parent)!r}); "
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([python, "-c", here + code], cwd=folder, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def milliseconds(python, code, attempts):
    short, long = (cpu_seconds(python, code.format(n=n)) for n in (1, 1 + attempts))
    return 1000 * (long - short) / attempts


if __name__ == "__main__":
    print("| | this, ms | the other, ms | ratio |\n|---|---|---|---|")
    for name, case in CASES.items():
        rounds = [
            [milliseconds(p, *case) for p in (sys.executable, sys.argv[1])] for _ in range(ROUNDS)
        ]
        ours, theirs = map(median, zip(*rounds, strict=True))
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |")
