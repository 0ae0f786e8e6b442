"""Containers started for each attempt, and their cost: python experiments/speed/containers.py"""

import tempfile
import time
from pathlib import Path

import docker
import numpy as np

import dgm
from dgm.results.run import history_of
from viability.sandboxes.docker_engine import LABEL

ATTEMPTS = 8
STEP = "echo $DGM_SEED > state/x.txt"
REFEREED = "def score(variant):\n    return int(variant.run('cat state/x.txt').stdout)"
CASES = {
    "an agent; `score()`": ("def score():\n    return int(open('state/x.txt').read())", "command"),
    "an agent; `score(variant)`": (REFEREED, "command"),
    "self-rewrite; `score(variant)`": (REFEREED, "self"),
}


def run(scorer, kind, sandbox):
    """Seconds for each attempt, and containers started for each."""
    with tempfile.TemporaryDirectory() as name:
        files = {"state/x.txt": "0", "scoring/score.py": scorer}
        files["problem.yaml"] = (
            "name: n\nscore: {direction: maximize}\ngate: {compile: true, smoke: true}"
        )
        for path, text in files.items():
            Path(name, "p", path).parent.mkdir(parents=True, exist_ok=True)
            Path(name, "p", path).write_text(text)
        settings, out = {f"mutator.{kind}": STEP}, Path(name, "run")
        dgm.run(Path(name, "p"), attempts=0, sandbox=sandbox, settings=settings, out=out)
        began = time.time()
        history = history_of(dgm.resume(out, attempts=ATTEMPTS))
        elapsed = history.ledger.elapsed()
    wanted = {"event": "start", "label": LABEL}
    starts = len(list(docker.from_env().events(since=began, until=time.time(), filters=wanted)))
    # One more is the probe with which every run begins.
    return np.diff([elapsed[n + 1] for n in range(ATTEMPTS)]).mean(), (starts - 1) / ATTEMPTS


if __name__ == "__main__":
    print("| mutator; scorer | containers | seconds | times bubblewrap's |\n|---|---|---|---|")
    for label, case in CASES.items():
        (seconds, starts), (light, _) = run(*case, "docker"), run(*case, "bwrap")
        print(f"| {label} | {starts:g} | {seconds:.2f} | {seconds / light:.0f} |")
