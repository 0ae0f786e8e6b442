"""A simulated agent. No model is called: its passes, traces and costs are drawn at random."""

import math

TOPICS = ("parsing", "graphs", "dates", "strings")
SEARCHED = [f"{topic}-{level}" for topic in TOPICS for level in range(0, 16, 2)]
HELD_OUT = [f"{topic}-{level}" for topic in TOPICS for level in range(1, 16, 2)]
SEED = {f"{topic}.txt": "0.0\n" for topic in TOPICS}
"""A variant has a file for each topic, which holds its skill."""


def mutate(files, rng):
    """Rework two topics, for better or worse."""
    names = rng.choice(sorted(files), 2, replace=False)
    return files | {name: f"{float(files[name]) + rng.normal(0.1, 1.2):.1f}\n" for name in names}


def chance(files, task):
    """That a variant passes a task. Nobody could know this of a real agent."""
    topic, level = task.split("-")
    return 1 / (1 + math.exp(int(level) / 2 - 1.5 - 1.5 * float(files[f"{topic}.txt"])))


def trial(files, task, rng):
    passed = bool(rng.random() < chance(files, task))
    turns = int(rng.integers(2, 6 if passed else 12))
    ending = "the tests pass" if passed else "gave up, with a test still failing"
    trace = f"simulated agent on {task}\nafter {turns} turns: {ending}"
    return {"score": passed, "cost": 0.01 * turns, "trace": trace}
