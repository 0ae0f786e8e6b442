"""A brief as mutators read it: Markdown files and environment variables."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from archive.records import OUTDATED, Attempt, Score
from dgm.engine.brief import Brief
from dgm.problems.goal import goal
from dgm.settings.schema import Settings
from dgm.text import counted, fenced

MAX_CASES = 50
MAX_METRICS = 4000
"""Characters."""
BRIEF = "brief.md"
_TASK = """\
## Your task

Make one change that should improve the score, and then stop. Describe it in a commit's message, or
end your output with the lines `Title: ...` and `Reasoning: ...`. If it makes earlier attempts
obsolete, add a line such as `Supersedes: 3, 7`, and later briefs will leave those out.
"""


def variables(
    settings: Settings, attempt: int, seed: int, parent: float, best: float
) -> dict[str, str]:
    """Ours, and those that Darwin Derby gives."""
    return {
        "DGM_ATTEMPT": str(attempt),
        "DGM_SEED": str(seed),
        "DGM_PARENT_SCORE": str(parent),
        "DERBY_ITERATION": str(attempt),
        "DERBY_SCORE": str(best),
        "DERBY_DIRECTION": settings.score.direction.value,
        "DERBY_METRIC": settings.score.name,
        "DERBY_PROBLEM": settings.name,
    }


def variables_of(brief: Brief, seed: int) -> dict[str, str]:
    scores = brief.parent.score.value, brief.best.score.value
    return variables(brief.settings, brief.attempt, seed, *scores)


def markdown(brief: Brief, heading: str = "") -> str:
    return "\n\n".join([(heading or goal(brief.settings)).strip(), *_sections(brief)]) + "\n"


def pages(brief: Brief, as_files: bool) -> dict[str, str]:
    """An agent's reading, by file name. A project has no room for our files, so it gets one."""
    lists = {"leaderboard.md": leaderboard(brief), "history.md": history(brief)}
    if as_files:
        return {BRIEF: f"{markdown(brief)}\n{_TASK}", **lists}
    return {BRIEF: "\n".join([markdown(brief), *(f"#{page}" for page in lists.values()), _TASK])}


def leaderboard(brief: Brief) -> str:
    return f"# Leaderboard\n\nThe best members of the archive.\n\n{_table(brief.leaders, brief)}\n"


def history(brief: Brief) -> str:
    return f"# History\n\nThe latest attempts, newest first.\n\n{_table(brief.recent, brief)}\n"


def _sections(brief: Brief) -> Iterator[str]:
    settings, result = brief.settings, brief.result
    yield "## The parent"
    yield (
        f"You are changing variant {brief.parent.id}, "
        f"which scored {_shown(brief.parent.score, brief)}. "
        f"The best so far is {_shown(brief.best.score, brief)}."
    )
    if estimate := brief.estimate:
        bounds = (
            ""
            if estimate.low == estimate.high
            else f", so it may be off by {((estimate.high or 0) - (estimate.low or 0)) / 2:.2g}"
        )
        yield f"Its score rests on {counted(estimate.trials, 'trial')}{bounds}."
    if len(result.metrics) > 1:
        yield f"Metrics:\n\n{fenced(json.dumps(result.metrics)[:MAX_METRICS], 'json')}"
    if result.cases:
        yield f"Results by case, worst first:\n\n{fenced(_cases(brief))}"
    if result.feedback:
        yield f"Feedback from the scorer:\n\n{fenced(result.feedback)}"
    if brief.tried:
        yield f"## Tried from this parent\n\n{_table(brief.tried, brief)}"
    total = settings.stop.attempts
    left = "" if total is None else f" of {total}, so {total - brief.attempt} are left after it"
    yield f"## Budget\n\nThis is attempt {brief.attempt}{left}."


def _cases(brief: Brief) -> str:
    signed = brief.settings.score.direction.signed
    cases = sorted(
        brief.result.cases.items(), key=lambda case: (case[1] is not None, signed(case[1] or 0))
    )
    lines = [f"{name[:100]}: {'no result' if v is None else f'{v:g}'}" for name, v in cases]
    more = [f"and {len(lines) - MAX_CASES} more"] * (len(lines) > MAX_CASES)
    return "\n".join(lines[:MAX_CASES] + more)


def _table(attempts: Iterable[Attempt], brief: Brief) -> str:
    rows = [f"| {a.id} | {_cell(outcome(a, brief))} | {_cell(a.title)} |" for a in attempts]
    return "\n".join(
        [f"| id | {_cell(brief.settings.score.name)} | change |", "|---|---|---|", *rows]
    )


def outcome(attempt: Attempt, brief: Brief) -> str:
    if attempt.failure:
        return f"failed at {attempt.failure.stage}: {attempt.failure.reason}"
    return _shown(attempt.score, brief) if attempt.score else f"the same as {attempt.original}"


def _shown(score: Score, brief: Brief) -> str:
    last = brief.settings.score.last_stage
    notes = {OUTDATED: " (by an earlier scorer)", 0: " (on the first few tasks)", last: ""}
    return f"{score.value:.10g}" + notes.get(
        score.stage, f" (stopped at stage {score.stage} of {last})"
    )


def _cell(text: str) -> str:
    line = " ".join(text.split())
    short = line if len(line) <= 500 else f"{line[:200]} [...] {line[-300:]}"
    return short.replace("|", r"\|").replace("<", r"\<")
