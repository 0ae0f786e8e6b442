"""Runs the real coding tools as dgm's presets, against a scripted model on loopback.

    npm install --prefix tools @anthropic-ai/claude-code @openai/codex @google/gemini-cli
    python experiments/models/coding_tools.py tools/node_modules/.bin [TOOL...] [--confinement NAME]

Each tool gets an empty home folder and a made-up key, with telemetry and update checks off. It must
write a file and run a program in each attempt, and stop at a cap. Nothing here needs a network.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import scripted_services as scripted

import dgm
from dgm.workspaces import sandboxing
from viability.host import Confinement

TOKENS = scripted.FRESH + scripted.CACHED + scripted.OUTPUT
PROBLEM = {
    "problem.yaml": "name: count\nscore: {direction: maximize}\nmutator: {timeout: 120}\n",
    "state/x.txt": "0\n",
    "scoring/score.py": "def score(variant):\n    return {'score': int(variant.read('x.txt'))}\n",
}
CODEX = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics = {{enabled = false}}
feedback = {{enabled = false}}
model_providers.scripted = {{name = "scripted", base_url = "{}/v1", env_key = "OPENAI_API_KEY"}}
"""
GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def use_only(programs, home, url):
    """Nothing of the user's own login or settings reaches a tool."""
    settings = {
        ".codex/config.toml": CODEX.format(url),
        ".gemini/settings.json": json.dumps(GEMINI),
    }
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    os.environ.clear()
    os.environ.update(
        dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "scripted"),
        HOME=str(write(home, settings)),
        PATH=path,
        ANTHROPIC_BASE_URL=url,
        GOOGLE_GEMINI_BASE_URL=url,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_TELEMETRY="1",
        DISABLE_AUTOUPDATER="1",
    )


def check(tool, folder, server):
    problem, settings = write(folder / "problem", PROBLEM), {"mutator.preset": tool}
    run = dgm.run(problem, attempts=2, out=folder / "free", settings=settings)
    status, requests = run.status(), len(server.requests)
    assert run.best.score == 2, list(run.attempts()["reason"])
    assert run.best.files["note2.txt"] == scripted.NOTE
    assert run.attempts()["title"].iloc[-1] == "Add one"
    assert status["tokens"] == requests * TOKENS, (status["tokens"], requests)

    cap = status["cost"] * 1.25
    capped = dgm.run(
        problem, attempts=9, out=folder / "cap", settings={**settings, "stop.cost": cap}
    )
    assert (capped.status()["attempts"], capped.best.score) == (2, 2)
    assert capped.status()["cost"] <= cap
    version = subprocess.check_output([tool, "--version"], text=True).strip()
    return f"{tool} {version}: {requests} requests, {status['tokens']} tokens, {status['cost']:.6f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("programs", type=Path, help="the folder that holds the tools")
    parser.add_argument("tools", nargs="*", default=["claude", "codex", "gemini"])
    parser.add_argument("--confinement", type=Confinement, choices=list(Confinement))
    arguments = parser.parse_args()
    if arguments.confinement:
        sandboxing.best_confinement = lambda: arguments.confinement
    server = scripted.serve()
    for tool in arguments.tools:
        with tempfile.TemporaryDirectory() as name:
            use_only(arguments.programs.resolve(), Path(name, "home"), server.url)
            server.requests.clear()
            print(check(tool, Path(name), server), flush=True)


if __name__ == "__main__":
    sys.exit(main())
