"""Estimates what study.yaml costs from a short pilot run: python experiments/paper/cost.py RUN

The pilot gives the cost of a trial and of a self-edit. The least assumes that no child passes the
first ten tasks, and the most that all do. Agents tend to get dearer as they evolve.
"""

import sys
from pathlib import Path

import yaml

import dgm
from dgm.results.run import history_of

FIRST_TASKS = 10
STUDY = yaml.safe_load(Path(__file__).with_name("study.yaml").read_text())


def estimate(trial, edit, tasks, held_out):
    """The least and the most for one run. The seed meets all tasks, and two meet the held-out."""
    fixed = STUDY["attempts"] * edit + (tasks + 2 * held_out) * trial
    return [fixed + STUDY["attempts"] * each * trial for each in (min(FIRST_TASKS, tasks), tasks)]


if __name__ == "__main__":
    pilot = dgm.open_run(sys.argv[1])
    trials, status, notes = pilot.trials(), pilot.status(), history_of(pilot).ledger.note
    if not (status["cost"] and status["attempts"]):
        sys.exit("the pilot needs a model with a price, and at least one attempt")
    trial, edit = trials.cost.mean(), (status["cost"] - trials.cost.sum()) / status["attempts"]
    least, most = estimate(trial, edit, len(notes("tasks")), len(notes("holdout_tasks")))
    runs = len(STUDY["arms"]) * STUDY["seeds"]
    print(f"a trial costs {trial:.3g}, and a self-edit {edit:.3g}")
    print(f"one run costs {least:,.0f} to {most:,.0f}")
    print(f"all {runs} cost {runs * least:,.0f} to {runs * most:,.0f}")
