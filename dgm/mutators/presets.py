"""The headless modes of well-known coding agents. Each may edit its workspace without asking."""

_TASK = (
    '{ cat "$DGM_BRIEF"; echo; cat agent_instructions.md 2>/dev/null; '
    "echo; echo 'Make one change that should improve the score, and then stop.'; }"
)
"""On standard input, since a brief may be longer than an argument can be."""

PRESETS = {
    "claude": f"{_TASK} | claude --print --permission-mode acceptEdits",
    "codex": f"{_TASK} | codex exec --sandbox workspace-write -",
    "gemini": f"{_TASK} | gemini --skip-trust --approval-mode auto_edit --prompt 'Go ahead.'",
}
