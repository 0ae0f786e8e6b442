"""A small coding agent: a model, a prompt, and a loop that runs the tools it asks for."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import accumulate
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
    """Work on the task in the folder, log what happens, and return the model's last words."""
    tools = load_tools()
    manual = "\n\n".join(str(tool.__doc__).strip() for tool in tools.values())
    os.chdir(folder)
    files = ", ".join(sorted(os.listdir())[:100])
    messages = [
        {"role": "system", "content": (HOME / "prompt.md").read_text().replace("{tools}", manual)},
        {"role": "user", "content": f"{task}\n\nFiles: {files}"},
    ]
    reply = ""
    for _ in range(STEPS):
        reply = dgm_model.chat(messages)
        print(f"[agent] {reply}", file=sys.stderr)
        results = [use(tools[name], path, text) for name, path, text in calls_in(reply, tools)]
        if not results:
            break
        print("[tools]", *results, file=sys.stderr)
        messages.append({"role": "assistant", "content": reply})
        messages.append({"role": "user", "content": "\n\n".join(results)})
    return reply


def calls_in(reply: str, names: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """The tool, the path and the text of each call."""
    opening = re.compile(rf'<({"|".join(names)})(?: path="([^"]*)")?>\n?')
    at = 0
    while call := opening.search(reply, at):
        at = call.end()
        if end := closing_tag(call[1], reply, at):
            yield call[1], call[2] or "", reply[at : end.start()]
            at = end.end()


def closing_tag(name: str, reply: str, start: int) -> re.Match[str] | None:
    """A file may hold the tool's own tags, in pairs or not, as this agent's own source does."""
    tags = list(re.compile(rf'</{name}>|<{name}(?: path="[^"]*")?>').finditer(reply, start))
    steps = [-1 if tag[0].startswith("</") else 1 for tag in tags]
    for place, tag in enumerate(tags):
        inside, later = steps[:place], steps[place + 1 :]
        is_enclosed = sum(inside) > 0 and min(accumulate(later), default=0) < 0
        if steps[place] < 0 and later[:1] != [-1] and not is_enclosed:
            return tag
    return None


def use(tool: ModuleType, path: str, text: str) -> str:
    try:
        return str(tool.run(path, text))[-RESULT_SIZE:] or "(no output)"
    except Exception as error:  # noqa: BLE001 - the model is told, and may try again
        return f"The tool failed: {error!r}"


if __name__ == "__main__":
    print(solve(sys.stdin.read(), os.environ["DGM_TASK_DIR"]))
