"""A metric's mean over all tasks, for variants that have met only some of them."""

from __future__ import annotations

import numpy as np

from archive.novelty import Floats, Rows

ROUNDS = 30
MOST_PRIOR = 20.0
"""The most trials that a parent's level may count as, in the estimate of its child's."""


def means_over_tasks(
    values: Floats, rows: Rows, columns: Rows, parents: Rows, tasks: int
) -> Floats:
    """By variant. Each value has a variant's row and a task's column, and each row a parent's.

    A task that a variant has not met is filled in from value = level + difficulty. Values that are
    all of one sign, such as costs, are taken to multiply instead.
    """
    sign = np.sign(values[0]) if (values > 0).all() or (values < 0).all() else 0.0
    levels, difficulties = _fit(
        np.log(sign * values) if sign else values, rows, columns, parents, tasks
    )
    table = levels[:, None] + difficulties
    table = (sign * np.exp(table) if sign else table).clip(values.min(), values.max())
    cells = rows * tasks + columns
    counts = np.bincount(cells, minlength=table.size).reshape(table.shape)
    sums = np.bincount(cells, values, table.size).reshape(table.shape)
    means: Floats = np.where(counts, sums / np.maximum(counts, 1), table).mean(axis=1)
    return means


def _fit(
    values: Floats, rows: Rows, columns: Rows, parents: Rows, tasks: int
) -> tuple[Floats, Floats]:
    """A level is drawn toward its parent's, the more so the noisier one trial is."""
    trials, meetings = np.bincount(rows), np.bincount(columns, minlength=tasks)
    levels = np.full(len(trials), values.mean())
    freedom = max(1, len(values) - len(trials) - np.count_nonzero(meetings) + 1)
    for _ in range(ROUNDS):
        difficulties = np.bincount(columns, values - levels[rows], tasks) / (meetings + 0.1)
        difficulties[meetings > 0] -= difficulties[meetings > 0].mean()
        own = np.bincount(rows, values - difficulties[columns]) / trials
        noise = np.square(values - own[rows] - difficulties[columns]).sum() / freedom
        step = np.mean(np.square(own - levels[parents]) - noise / trials)
        prior = noise / max(step, noise / MOST_PRIOR) if noise else 0.0
        levels = (trials * own + prior * levels[parents]) / (trials + prior)
    return levels, difficulties
