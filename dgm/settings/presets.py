"""The headless modes of well-known coding agents. Each may edit its workspace without asking."""

import shlex

_TASK = '{ cat agent_instructions.md 2>/dev/null; echo; cat "$DGM_BRIEF"; }'
"""On standard input, since a brief may be longer than an argument can be."""

PRESETS = {
    "claude": "claude --print --permission-mode acceptEdits{model}",
    "codex": "codex exec --sandbox workspace-write{model} -",
    "gemini": "gemini --skip-trust --approval-mode auto_edit{model} --prompt 'Go ahead.'",
}


def preset_command(name: str, model: str | None = None) -> str:
    flag = f" --model {shlex.quote(model)}" if model else ""
    return f"{_TASK} | {PRESETS[name].format(model=flag)}"
