"""Allocations on simulated agents: python -m experiments.trials.study [PART ...] [--seeds N]

Each part adds its rows to results.csv, in place of those that it had. `table` prints them.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pandas as pd

import dgm
from experiments.trials.agents import NOT_TUNED_ON, TUNED_ON, Equal

RESULTS = Path(__file__).with_name("results.csv")
KINDS = {**TUNED_ON, **NOT_TUNED_ON}
ALLOCATIONS = ("adaptive", "huxley", "staged", "minibatch", "all")
RIVALS = ALLOCATIONS[:2]
USUAL = {"tasks": 60, "trials": 800, "held_out": 40, "window": None}
PARTS = {
    "main": (KINDS, ALLOCATIONS, {}),
    "400 trials": (KINDS, RIVALS[:1], {"trials": 400}),
    "200 trials": (KINDS, RIVALS[:1], {"trials": 200}),
    "20 tasks": (KINDS, RIVALS, {"tasks": 20}),
    "500 tasks": (KINDS, RIVALS, {"tasks": 500}),
    "8 workers": (KINDS, RIVALS, {"window": 8}),
    "nothing held out": ({**KINDS, "equal": Equal}, RIVALS[:1], {"held_out": 0}),
    "no gain to find": ({"equal": Equal}, RIVALS, {}),
}


def one_run(kind, allocation, seed, tasks, trials, held_out, window):
    """The window alone sets what eight workers would see, so one worker runs it."""
    world = kind(seed, tasks, held_out)
    run = dgm.evolve(
        world.files(),
        world.mutate,
        tasks=world.tasks,
        trial=world.trial,
        holdout_tasks=world.held_out,
        direction=world.direction,
        strategy="dgm" if allocation == "staged" else "archive",
        attempts=55,
        seed=seed,
        window=window,
        settings={"stop.trials": trials, "score.noisy": True, "search.allocation": allocation},
    )
    status, files = run.status(), run.best.files
    on_search, on_held_out = (
        world.truth(files, [*map(int, ids or world.tasks)]) for ids in (world.tasks, world.held_out)
    )
    low, high = status["best"]["interval"]
    fresh_low, fresh_high = status["best"]["confirmed"]["interval"]
    return {
        "gain": world.gain(files),
        "claimed": status["improved"],
        "covered": low <= on_search <= high,
        "covered_afresh": fresh_low <= on_held_out <= fresh_high,
    }


def measure(part, seeds, jobs):
    kinds, allocations, changes = PARTS[part]
    with ProcessPoolExecutor(jobs) as pool:
        for name, allocation in product(kinds, allocations):
            if name == "costs" and allocation == "huxley":
                continue  # It counts passes, and so has no meaning for a cost.
            given = {**USUAL, **changes}
            started = [
                pool.submit(one_run, kinds[name], allocation, n, **given) for n in range(seeds)
            ]
            runs = pd.DataFrame([future.result() for future in started])
            row = {"part": part, "kind": name, "allocation": allocation, "seeds": seeds}
            row |= {**runs.mean().round(4), "gain_error": round(runs.gain.sem(), 4)}
            print(*row.values(), sep="\t", flush=True)
            yield row


def table():
    for part, rows in pd.read_csv(RESULTS).groupby("part", sort=False):
        gains = rows.pivot_table("gain", "kind", "allocation", sort=False)
        gains.loc["mean, but for costs"] = gains.drop(index="costs", errors="ignore").mean()
        print(f"\n{part}, {rows.seeds.min()} seeds\n{gains.round(3)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "table"])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    given = parser.parse_args()
    for part in given.parts:
        if part == "table":
            table()
            continue
        rows = pd.DataFrame(measure(part, given.seeds, given.jobs))
        earlier = [pd.read_csv(RESULTS).query("part != @part")] if RESULTS.exists() else []
        pd.concat([*earlier, rows]).to_csv(RESULTS, index=False)
