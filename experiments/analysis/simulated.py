"""A long simulated search by trials. No model is called: passes, traces and costs are random."""

import math
from pathlib import Path

import dgm

ATTEMPTS, TASKS = 10_000, [f"task {n}" for n in range(10)]
HELD_OUT = [f"task {n}" for n in range(10, 20)]
SEED = {"skills.txt": "0.0\n" * len(TASKS)}


def mutate(files, rng):
    skills = files["skills.txt"].split()
    at = rng.integers(len(skills))
    skills[at] = f"{float(skills[at]) + rng.normal(0, 0.5):.6f}"
    return {"skills.txt": "\n".join([*skills, ""])}


def trial(files, task, rng):
    """Its trace is about 300 characters, of which half are random."""
    skill = float(files["skills.txt"].split()[int(task.split()[1]) % len(TASKS)])
    trace = "".join(f"turn {n}: read the file, ran {rng.bytes(15).hex()}\n" for n in range(5))
    return {"score": rng.random() < 1 / (1 + math.exp(2 - skill)), "cost": 0.01, "trace": trace}


def search(folder: Path) -> dgm.Run:
    """Every variant meets all ten tasks, which makes 100,000 trials."""
    settings = {"name": "simulated", "score.noisy": True, "search.allocation": "all"}
    return dgm.evolve(
        SEED,
        mutate,
        tasks=TASKS,
        holdout_tasks=HELD_OUT,
        trial=trial,
        attempts=ATTEMPTS,
        capacity=16,
        settings=settings,
        out=folder,
        resume=True,
        progress=True,
    )
