"""Print the processor time of an attempt of `dgm.evolve`, with functions that cost almost nothing.

python -m experiments.suite.overhead
"""

import time

import dgm
from experiments.suite import smooth

CASES = [("greedy", 64, 3000), ("archive", 64, 3000), ("archive", 1000, 3000)]
LONG_RUN = ("archive", 64, 100_000)


def milliseconds(strategy: str, capacity: int, attempts: int) -> float:
    start = time.process_time()
    dgm.evolve(**smooth.onemax(), strategy=strategy, capacity=capacity, attempts=attempts)
    return 1000 * (time.process_time() - start) / attempts


if __name__ == "__main__":
    milliseconds("archive", 64, 100)
    for case in (*CASES, LONG_RUN):
        print(*case, f"{milliseconds(*case):.2f} ms", flush=True)
