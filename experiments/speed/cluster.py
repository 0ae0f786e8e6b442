"""What an attempt on a cluster costs the driver: python experiments/speed/cluster.py

The scheduler and two workers are processes of their own, on loopback. The cost is the difference
between a short run and a long one, so that it leaves out start-up.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

import dgm

SHORT, LONG = 40, 440
AGENT = "echo $DGM_SEED > state/x.txt"
PROBLEM = {
    "problem.yaml": "name: n\nscore: {direction: maximize}\n",
    "state/x.txt": "0",
    "scoring/score.py": "def score():\n    return int(open('state/x.txt').read()) % 1000\n",
}
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def milliseconds(folder, processes, **options):
    """The CPU time that each process spends on an attempt, without its children's."""

    def cost(attempts):
        out = Path(tempfile.mkdtemp(dir=folder), "run")
        before = [sum(process.cpu_times()[:2]) for process in processes]
        dgm.run(folder / "p", agent=AGENT, attempts=attempts, workers=4, out=out, **options)
        return [sum(p.cpu_times()[:2]) - was for p, was in zip(processes, before, strict=True)]

    cost(SHORT)
    pairs = zip(cost(SHORT), cost(LONG), strict=True)
    return [1000 * (long - short) / (LONG - SHORT) for short, long in pairs]


def main():
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, file = Path(name), Path(name, "scheduler.json")
        for path, text in PROBLEM.items():
            (folder / "p" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "p" / path).write_text(text)
        (local,) = milliseconds(folder, [psutil.Process()])
        scheduler = stack.enter_context(dask("scheduler", "--port=0", f"--scheduler-file={file}"))
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            stack.enter_context(dask("worker", address, "--no-nanny", "--nthreads=2"))
        costs = milliseconds(folder, [psutil.Process(), scheduler], cluster=address)
    for role, cost in zip(("driver", "scheduler"), costs, strict=True):
        print(f"{role}: {cost:.1f} ms of CPU an attempt, {cost / local:.2f} of a local driver's")
    print(f"at most {1000 / max(costs):.0f} attempts a second")


if __name__ == "__main__":
    main()
