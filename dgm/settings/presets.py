"""The headless modes of well-known coding tools. Each may edit and run programs without asking."""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass

_TASK = '{ cat agent_instructions.md 2>/dev/null; echo; cat "$DGM_BRIEF"; }'
"""On standard input, since a brief may be longer than an argument can be."""

PRESETS = {
    "claude": "claude --print --permission-mode acceptEdits{model}",
    "codex": "codex exec --sandbox workspace-write{model} -",
    "gemini": "gemini --skip-trust --approval-mode auto_edit{model} --prompt 'Go ahead.'",
}
"""What stands for each tool in a run's settings. Stored runs resume only while these stay so."""


@dataclass(frozen=True)
class Tool:
    name: str
    model: str | None = None

    def command(self, is_confined: bool, budget: float) -> str:
        """What is run: the tool may start programs, and prints what it spent."""
        if self.name == "claude":
            # Allowing Bash leaves the rest of its checks in force.
            flags = "--print --permission-mode acceptEdits --allowedTools Bash --output-format json"
            flags += f" --max-budget-usd {max(budget, 1e-6):f}" if budget < math.inf else ""
        elif self.name == "codex":
            # Its own sandbox cannot start within ours.
            sandbox = "danger-full-access" if is_confined else "workspace-write"
            flags = f"exec --json --sandbox {sandbox}"
        else:
            flags = "--skip-trust --approval-mode yolo --output-format stream-json -p 'Go ahead.'"
        return f"{_TASK} | {self.name} {flags}{_model_flag(self.model)}"


def preset_command(name: str, model: str | None = None) -> str:
    return f"{_TASK} | {PRESETS[name].format(model=_model_flag(model))}"


def tool_of(command: str) -> Tool | None:
    """The inverse of `preset_command`. None for a command of the user's own."""
    try:
        words = shlex.split(command) if command.startswith(_TASK) else []
    except ValueError:
        return None
    model = words[words.index("--model") + 1] if "--model" in words[:-1] else None
    names = (name for name in PRESETS if command == preset_command(name, model))
    return next((Tool(name, model) for name in names), None)


def _model_flag(model: str | None) -> str:
    return f" --model {shlex.quote(model)}" if model else ""
