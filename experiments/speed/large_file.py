"""Whether an attempt gets dearer as edits pile up in a large file: python large_file.py [ATTEMPTS]

Each attempt rewrites one line of a file. The scorer rewards that, so the variants drift ever
further from the seed. Figures are CPU time, and the median of three runs.
"""

import sys
import time

import numpy as np

import dgm

SIZES = {"5,000 lines": 5000, "1 MB": 25_000}


def line(number, value):
    return f"weight_{number:05} = scale * {value:.6f} + offset"


def tenths(lines, attempts):
    marks, made = [], iter(range(attempts))

    def edit(files, rng):
        if next(made) % (attempts // 10) == 0:
            marks.append(time.process_time())
        rows, at = files["model.txt"].split("\n"), int(rng.integers(lines))
        rows[at] = line(at, 1 + rng.random())
        return {"model.txt": "\n".join(rows)}

    seed = {"model.txt": "\n".join(line(number, 0) for number in range(lines))}
    dgm.evolve(seed, edit, lambda files: files["model.txt"].count("* 1."), attempts=attempts)
    return 1000 * np.diff([*marks, time.process_time()]) / (attempts // 10)


if __name__ == "__main__":
    attempts = int(sys.argv[1]) if sys.argv[1:] else 2000
    for name, lines in SIZES.items():
        runs = np.array([tenths(lines, attempts) for _ in range(3)])
        second, last = np.median(runs, axis=0)[[1, -1]]
        ratio = np.median(runs[:, -1] / runs[:, 1])
        print(f"{name}: {second:.1f} ms in the second tenth, {last:.1f} in the last: {ratio:.2f}")
