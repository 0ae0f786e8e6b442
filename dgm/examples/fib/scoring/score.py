"""The clock is the scorer's, in another sandbox than the function that it times."""

from time import perf_counter
from typing import Any

LAST = 27


def score(variant: Any) -> dict[str, object]:
    expected = [0, 1]
    while len(expected) <= LAST:
        expected.append(expected[-1] + expected[-2])
    variant.call("fib.fib", 0)  # Starts the process, which is not what is measured.
    began = perf_counter()
    answers = variant.map("fib.fib", range(LAST + 1))
    seconds = perf_counter() - began
    for n, answer in enumerate(answers):
        if type(answer) is not int or answer != expected[n]:
            raise ValueError(f"fib({n}) is {expected[n]}, not {answer!r}")
    return {"milliseconds": 1000 * seconds, "size": len(variant.read("fib.py").encode())}
