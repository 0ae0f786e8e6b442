"""A small coding agent: a model, a prompt, and a loop that runs the tools it asks for."""

import os
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import dgm_model

HOME = Path(__file__).resolve().parent
STEPS = 8
RESULT_SIZE = 6000


def load_tools() -> dict[str, ModuleType]:
    names = sorted(path.stem for path in (HOME / "tools").glob("*.py"))
    return {name: import_module(f"tools.{name}") for name in names}


def solve(task: str, folder: str) -> str:
    """Work on the task in the folder, print what happens, and return the model's last words."""
    tools = load_tools()
    manual = "\n\n".join(str(tool.__doc__).strip() for tool in tools.values())
    names = "|".join(tools)
    call = re.compile(rf'<({names})(?: path="([^"]*)")?>\n?(.*?)</\1>', re.DOTALL)
    os.chdir(folder)
    files = ", ".join(sorted(str(path) for path in Path().rglob("*") if path.is_file()))
    messages = [
        {"role": "system", "content": (HOME / "prompt.md").read_text().replace("{tools}", manual)},
        {"role": "user", "content": f"{task}\n\nFiles: {files}"},
    ]
    reply = ""
    for _ in range(STEPS):
        reply = dgm_model.chat(messages)
        print(f"[agent] {reply}")
        results = [use(tools[name], path, text) for name, path, text in call.findall(reply)]
        if not results:
            break
        print("[tools]", *results)
        messages.append({"role": "assistant", "content": reply})
        messages.append({"role": "user", "content": "\n\n".join(results)})
    return reply


def use(tool: ModuleType, path: str, text: str) -> str:
    try:
        return str(tool.run(path, text))[-RESULT_SIZE:] or "(no output)"
    except Exception as error:  # noqa: BLE001 - the model is told, and may try again
        return f"The tool failed: {error!r}"


if __name__ == "__main__":
    solve(sys.stdin.read(), sys.argv[1])
