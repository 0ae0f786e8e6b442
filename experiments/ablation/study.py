"""How often an ablation of noisy passes and failures is right, and how often it claims too much.

The agent is simulated: each rule in its prompt adds a known share to its chance of passing a task.
Run it as `python -m experiments.ablation.study`.
"""

from random import Random

import pandas as pd

import dgm

STUDIES = 40
BUDGETS = (300, 1000, 3000)
WORTH = {"large": 0.3, "middling": 0.15, **{f"idle {n}": 0.0 for n in range(4)}}
TASKS = [str(n) for n in range(50)]
SEED = {"prompt": "".join(f"{n}\n" for n in range(len(WORTH)))}
WINNER = {"prompt": "".join(f"{n}\n{rule}\n" for n, rule in enumerate(WORTH))}


def gain(files):
    return sum(WORTH.get(line, 0) for line in files["prompt"].splitlines())


def trial(files, task, rng):
    """Its luck differs for each prompt, as a model's does, so a shared seed cancels no noise."""
    own_luck = Random(f"{rng.random()}{files}").random()
    return own_luck < 0.05 + 0.45 * int(task) / len(TASKS) + gain(files)


def ablations(seed):
    settings = {"score.noisy": True, "search.allocation": "all"}
    given = {"tasks": TASKS, "trial": trial}
    run = dgm.evolve(SEED, lambda *_: WINNER, attempts=1, seed=seed, settings=settings, **given)
    for budget in BUDGETS:
        found = dgm.ablate(run, trials=budget, **given)
        table, is_claimed = found.table(), found.to_json()["smallest"]["keeps_gain"] is True
        truth, does_keep = list(WORTH.values()), gain(found.files) >= 0.8 * gain(WINNER)
        yield {
            "trials": budget,
            "all intervals hold": (table.effect_low.le(truth) & table.effect_high.ge(truth)).all(),
            "large edit found": table.finding[0] == "helps",
            "middling edit found": table.finding[1] == "helps",
            "an idle edit misjudged": (table.finding[2:] != "can't tell").any(),
            "offer keeps the gain": does_keep,
            "said to keep it": is_claimed,
            "wrongly said to": is_claimed and not does_keep,
            "edits offered": table.kept.sum(),
        }


if __name__ == "__main__":
    rows = pd.DataFrame(row for seed in range(STUDIES) for row in ablations(seed))
    print(rows.groupby("trials").mean().T.round(2).to_string())
