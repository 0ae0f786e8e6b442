"""A real timed benchmark beside a busy neighbour: python -m experiments.trials.timed [RUNS]

An improve.md times a real loop in the sandbox, and says nothing of noise. Another process is busy
in random bursts. One agent only adds comments. The other adds comments too, but in its second
attempt cuts the work by a tenth.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

import dgm

FILES = {
    "work.py": "ROUNDS = 300\n",
    "bench.py": """\
import time, zlib
from work import ROUNDS
text = bytes(range(256)) * 16
began = time.perf_counter()
for _ in range(ROUNDS):
    zlib.compress(text)
print("SCORE:", time.perf_counter() - began)
""",
    "improve.md": "## Change\nscope: work.py\n\n## Check\nrun: python3 -S bench.py\ngoal: lower\n",
}
COMMENT = 'echo "# $DGM_ATTEMPT" >> work.py'
AGENTS = {
    "comments only": COMMENT,
    "a 10% speed-up": f"test $DGM_ATTEMPT = 2 && sed -i s/300/270/ work.py; {COMMENT}",
}


def neighbour():
    while True:
        until = time.monotonic() + random.expovariate(1)
        while time.monotonic() < until:
            pass
        time.sleep(random.expovariate(1))


def one_run(agent, seed):
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project")).mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text)
        run = dgm.run(project, agent=agent, attempts=3, seed=seed, out=Path(folder, "run"))
        status, times = run.status(), run.trials().query("id == 0").score
        is_faster = "270" in run.best.files["work.py"]
        return (
            run.best.id != 0,
            is_faster,
            status["improved"],
            status["trials"],
            times.std() / times.mean(),
        )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 20
    multiprocessing.Process(target=neighbour, daemon=True).start()
    for name, agent in AGENTS.items():
        results = [one_run(agent, seed) for seed in range(runs)]
        won, faster, claimed, trials, spread = map(sum, zip(*results, strict=True))
        print(
            f"{name}: of {runs} runs a child won {won}, the faster code {faster}, and a gain was "
            f"claimed in {claimed}; {trials / runs:.0f} trials a run; "
            f"times vary by {spread / runs:.0%}",
            flush=True,
        )
