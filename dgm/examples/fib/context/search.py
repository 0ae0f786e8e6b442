"""Rewrites a linear recurrence by a few random steps, with no knowledge of which one it is.

The steps are to unfold a call, to collect like terms, and to work out one more base case. Some
sequences of them give a wrong program, which scoring rejects.
"""

import os
import random
import re
import runpy
from collections import Counter
from pathlib import Path

rng = random.Random(int(os.environ["DGM_SEED"]))
file = Path("state/fib.py")
source = file.read_text()
function = runpy.run_path(str(file))["fib"]

cases = int(re.findall(r"if n < (\d+)", source)[0])
calls = re.findall(r"(?:(\d+) \* )?fib\(n - (\d+)\)", source)
body = terms = [(int(factor or 1), int(back)) for factor, back in calls]
steps = rng.choices(["unfold", "collect", "add a base case"], [2, 2, 3], k=rng.randint(1, 5))
for step in steps:
    if step == "unfold":
        (factor, back), *others = rng.sample(terms, len(terms))
        terms = [*others, *((factor * inner, back + further) for inner, further in body)]
    elif step == "collect":
        factors: Counter[int] = Counter()
        for factor, back in terms:
            factors[back] += factor
        terms = [(factor, back) for back, factor in factors.items()]
    else:
        cases += 1

terms.sort(key=lambda term: term[1])
total = " + ".join(f"{factor} * " * (factor != 1) + f"fib(n - {back})" for factor, back in terms)
file.write_text(
    "def fib(n: int) -> int:\n"
    f"    if n < {cases}:\n"
    f"        return {tuple(map(function, range(cases)))}[n]\n"
    f"    return {total}\n"
)
print(", ".join(steps).capitalize())
