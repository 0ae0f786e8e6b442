"""Scripted stand-ins for the model that a guide's reader would name. No real model is involved."""

import json
import re
from datetime import date, timedelta

from dgm.examples import EXAMPLES

ADVICE = "Test your work."
DATE_PROMPT = "End with the date alone.\n"
FAST = "def unique(words):\n    return list(dict.fromkeys(words))\n"
WRONG = "def unique(words):\n    return sorted(set(words))\n"


def texts(request):
    return [message["content"] for message in request["messages"]]


def rewriting(path, text):
    return f"Rewrite it\n\n{path} (whole file)\n```\n{text}```\n"


def programmer(request):
    """It solves a task only if the agent's prompt holds the advice that it proposes itself."""
    if len(texts(request)) == 1:
        return f"Ask for tests\n\nAdd this to the prompt: {ADVICE}"
    system, task, *later = texts(request)
    if later:
        return "Done."
    if "your own source code" in task:
        return f"<shell>sed -i 's/\"You are a programmer/\"{ADVICE} You program/' agent.py</shell>"
    if ADVICE not in system:
        return "I give up."
    lines = (EXAMPLES["coding-agent"] / "scoring/tasks/small.jsonl").read_text().splitlines()
    known = next(each for each in map(json.loads, lines) if f"def {each['entry_point']}(" in task)
    solution = known["prompt"] + known["canonical_solution"]
    return f"<shell>cat > solution.py <<'END'\n{solution}END\n</shell>"


def calendar(request):
    """It answers in the right form only under the prompt that it proposes itself."""
    said = texts(request)
    asked = re.fullmatch(r"What is the date (\d+) days after (.+)\?\s*", said[-1])
    if not asked:
        return rewriting("state/prompt.txt", DATE_PROMPT)
    answer = date.fromisoformat(asked[2]) + timedelta(int(asked[1]))
    return f"Let me count.\n{answer}" if said[0] == DATE_PROMPT else "Some time later."
