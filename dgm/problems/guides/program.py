"""An `improve.md` as a `program.md`: steps that any agent can follow with git and no dgm."""

from __future__ import annotations

from archive.records import Direction
from dgm.problems.improve.document import read_document
from dgm.problems.improve.settings import keeps_ties, readings_of
from dgm.problems.problem import Problem
from dgm.text import fenced, format_duration


def program(problem: Problem) -> str:
    document, settings = read_document(problem.path), problem.settings
    score, stop = readings_of(document)["score"], settings.stop
    way = "lower" if settings.score.direction is Direction.MINIMIZE else "higher"
    listed = [entry for entry in settings.mutable if not entry.startswith("!")]
    barred = [entry[1:] for entry in settings.mutable if entry.startswith("!")]
    guards = "\n".join(field.value for field in document.all("guard"))
    ends = [
        stop.time and f"{format_duration(stop.time)} have passed since the first experiment",
        stop.attempts is not None and f"you have made {stop.attempts} experiments",
        stop.target is not None and f"the score is {stop.target:g} or {way}",
        stop.stale and f"{stop.stale} experiments in a row have brought no gain",
    ]
    until = ", or ".join(map(str, filter(None, ends))) or "you are stopped"
    kept = f"{way} than the best so far" + ", or equal with simpler code" * keeps_ties(document)
    parts = [
        f"# {settings.name}",
        document.instructions,
        "## What may change",
        f"Change only {problem.described_scope or ', '.join(listed)}. "
        f"Never change {', '.join(barred)}.",
        "## Measuring",
        settings.gate.smoke and f"The tests must pass:\n\n{fenced(settings.gate.smoke, 'sh')}",
        f"Run this, for at most {format_duration(settings.score.timeout)}:",
        fenced(document.text("run"), "sh"),
        f"The score is the last match of this {'pattern' if score.pattern else 'jq expression'} "
        f"in its output, and {way} is better:\n\n{fenced(score.text)}",
        guards and f"The number that each of these finds must keep its bound:\n\n{fenced(guards)}",
        "## Steps",
        "1. Start from a clean working tree, on a new branch. Measure the untouched code.\n"
        "2. Read `experiments.jsonl`, if there is one, but for what a later line supersedes.\n"
        "3. Make one change, commit it, and measure.\n"
        f"4. Keep it if every check holds and the score is {kept}. Otherwise revert the commit.\n"
        "5. Add a line to `experiments.jsonl`, which stays out of git, with `id`, `title`, "
        "`reasoning`, `files`, `score`, `change_percent`, `kept` and `supersedes`.\n"
        f"6. Go back to step 2 until {until}.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
