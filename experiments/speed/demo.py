"""`make demo` beside another installed dgm: python demo.py OTHER_PYTHON [ATTEMPTS]

The two take turns, three times. Each runs its own copy of the example with its own default.
"""

import resource
import subprocess
import sys
import tempfile
import time
from statistics import median


def seconds(python, attempts):
    """Of CPU, and on the clock."""
    with tempfile.TemporaryDirectory() as folder:
        before, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
        command = [python, "-m", "dgm", "try", "binpack", "-n", attempts]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return cpu, time.monotonic() - began


def main(other, attempts="800"):
    rounds = [(seconds(sys.executable, attempts), seconds(other, attempts)) for _ in range(3)]
    for column, name in enumerate(("CPU", "clock")):
        ours, theirs = (median(pair[side][column] for pair in rounds) for side in (0, 1))
        ratio = median(this[column] / that[column] for this, that in rounds)
        print(f"{name}: {ours:.0f} s against {theirs:.0f} s, a ratio of {ratio:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
