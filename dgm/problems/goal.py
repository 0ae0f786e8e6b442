"""The goal of a run and its rules, in words for a mutator or a critic."""

from archive.records import Direction
from dgm.settings.schema import Settings

_AGENT = (
    "For each task the agent is run as `{}`, with the task's text on standard input. It prints "
    "its answer, or changes the files in the folder $DGM_TASK_DIR, as the task asks."
)
_OBJECTIVES = (
    "Several things count at once: {}. A variant is worth keeping if no other is as good in all of "
    "them, so it may give up some of one to gain in another."
)
_BETTER = {Direction.MINIMIZE: "lower", Direction.MAXIMIZE: "higher"}


def goal(settings: Settings, variant: str = "the files under state/") -> str:
    score, gate = settings.score, settings.gate
    way = _BETTER[score.direction]
    aims = [f"{_BETTER[w]} `{n}`" for n, w in score.objectives.items()]
    listed = ", ".join(entry for entry in settings.mutable if not entry.startswith("!"))
    barred = ", ".join(entry[1:] for entry in settings.mutable if entry.startswith("!"))
    rules = [f"Change only {listed or variant}."]
    if barred:
        rules.append(f"Never change {barred}.")
    if settings.suite.agent:
        rules.append(_AGENT.format(settings.suite.agent))
    rules += [f"This must succeed: {command}" for command in (gate.compile, gate.smoke) if command]
    rules += [f"No file may match the regular expression {pattern}" for pattern in gate.forbid]
    rules += [f"This must hold: {guard}" for guard in gate.guards]
    parts = [
        f"# {settings.name}",
        settings.description.strip(),
        f"Improve the metric `{score.name}`: {way} is better. {score.description}".strip(),
        _OBJECTIVES.format(", ".join(aims)) if aims else "",
        "\n".join(f"- {rule}" for rule in rules),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
