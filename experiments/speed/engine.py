"""The engine's own cost, with trivial functions: python experiments/speed/engine.py [ATTEMPTS]"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dgm

SEED = {"x.txt": " ".join(["0"] * 10)}


def nudge(files, rng):
    values = files["x.txt"].split()
    at = rng.integers(len(values))
    values[at] = f"{float(values[at]) + rng.normal():.4f}"
    return {"x.txt": " ".join(values)}


def closeness(files):
    return -sum(abs(float(value) - 3) for value in files["x.txt"].split())


def milliseconds(attempts, **options):
    began = time.process_time()
    dgm.evolve(SEED, nudge, closeness, attempts=attempts, **options)
    return 1000 * (time.process_time() - began) / attempts


def long_run(out, attempts):
    """Prints the cost of its tenths. It has its own process, so that its peak memory is its own."""
    marks, made = [], iter(range(attempts))

    def timed(files, rng):
        if next(made) % (attempts // 10) == 0:
            marks.append(time.process_time())
        return nudge(files, rng)

    dgm.evolve(SEED, timed, closeness, attempts=attempts, out=out)
    tenths = np.diff([*marks, time.process_time()])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{attempts} attempts on disk: {1000 * tenths.mean() * 10 / attempts:.2f} ms an attempt")
    print(f"  last tenth / second tenth: {tenths[-1] / tenths[1]:.2f}; peak memory {peak:.0f} MB")


def seconds_of(command):
    times = []
    for _ in range(3):
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "dgm", *command], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    return np.median(times)


def busy_share(workers=32, attempts=1600):
    """The share of time that workers spend in their jobs, while there is work to give out."""
    spans = []

    def waiting(files, rng):
        began = time.monotonic()
        time.sleep(min(3.0, rng.lognormal(-1.5, 1.0)))
        spans.append((began, time.monotonic()))
        return nudge(files, rng)

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        dgm.evolve(SEED, waiting, closeness, attempts=attempts, workers=workers, out=out)
    starts, ends = np.array(spans).T
    first, last = starts.min(), starts.max()
    return (np.minimum(ends, last) - starts).sum() / (workers * (last - first))


def main(attempts=100_000):
    milliseconds(100)
    greedy, archive = milliseconds(5000, strategy="greedy"), milliseconds(5000)
    print(f"capacity 64: {archive:.2f} ms an attempt, {archive / greedy:.1f} times greedy's")
    print(f"capacity 1000: {milliseconds(5000, capacity=1000):.2f} ms an attempt")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        process = multiprocessing.get_context("spawn").Process(
            target=long_run, args=(out, attempts)
        )
        process.start()
        process.join()
        for command in (["status", out], ["status", out, "--json"], ["--version"]):
            print(f"  dgm {command[0]} {command[2:]}: {seconds_of(command):.2f} s", flush=True)
        began = time.monotonic()
        dgm.evolve(SEED, nudge, closeness, attempts=attempts + 1, out=out, resume=True)
        print(f"  resumed, with one more attempt, in {time.monotonic() - began:.1f} s")
    print(f"32 workers that wait for lognormal times: {busy_share():.1%} busy")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
