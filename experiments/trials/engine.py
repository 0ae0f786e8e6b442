"""What the engine spends on a trial under `adaptive`: python -m experiments.trials.engine

The simulated agent's own few microseconds are counted too. The figure is CPU time over the last
tenth of the run, when the belief is at its largest, and over the whole run.
"""

import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import dgm
from experiments.trials.agents import Steady


def milliseconds(variants, tasks):
    world, times = Steady(0, tasks), []

    def trial(files, task, rng):
        times.append(time.process_time())
        return world.trial(files, task, rng)

    settings = {"score.noisy": True}
    dgm.evolve(
        world.files(),
        world.mutate,
        tasks=world.tasks,
        trial=trial,
        attempts=variants,
        settings=settings,
    )
    tenth = len(times) // 10
    return 1000 * (times[-1] - times[-tenth]) / tenth, 1000 * (times[-1] - times[0]) / len(times)


if __name__ == "__main__":
    for size in ((105, 60), (1050, 500)):  # One attempt in 22 makes no variant.
        print(
            "{} attempts, {} tasks: {:.2f} ms at the end, {:.2f} in all".format(
                *size, *milliseconds(*size)
            )
        )
