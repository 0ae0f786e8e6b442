"""Scores a command on the golden set beside this file, and prints `SCORE: <0 to 1>`.

Each line of golden.jsonl is {"input": TEXT, "expected": TEXT or [TEXT, ...]}. The command gets the
input on standard input. A case earns the share of its expected texts that the output holds.
"""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = "cat"
TIMEOUT = 60


def mark(given: str, expected: "str | list[str]") -> float:
    """Change this to fit your task: an exact match, the rank of a document, a judge's mark."""
    try:
        done = subprocess.run(
            COMMAND, shell=True, input=given, capture_output=True, text=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        sys.exit(f"{COMMAND} took more than {TIMEOUT} s")
    if done.returncode:
        sys.exit(f"{COMMAND} exited with status {done.returncode}:\n{done.stderr}")
    wanted = [expected] if isinstance(expected, str) else expected
    return sum(text.casefold() in done.stdout.casefold() for text in wanted) / len(wanted)


def read_case(number: int, line: str) -> "tuple[str, str | list[str]]":
    try:
        case = json.loads(line)
        return case["input"], case["expected"]
    except json.JSONDecodeError as error:
        is_comma = line[: error.pos + 1].rstrip("]}").rstrip().endswith(",")
        cause = "a comma with nothing after it" if is_comma else error.msg
    except (KeyError, TypeError):
        cause = "a case needs `input` and `expected`"
    sys.exit(f"golden.jsonl, line {number}: {cause}")


if __name__ == "__main__":
    lines = Path(__file__).with_name("golden.jsonl").read_text("utf-8-sig").split("\n")
    cases = [read_case(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    marks = [mark(*case) for case in cases]
    print(f"missed: {sum(value < 1 for value in marks)} of {len(marks)}")
    print(f"SCORE: {sum(marks) / len(marks):.6f}")
