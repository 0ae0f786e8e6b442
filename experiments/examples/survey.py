"""Scores every public example of OpenEvolve and ShinkaEvolve with dgm and with its own tool.

    python experiments/examples/survey.py OPENEVOLVE SHINKAEVOLVE PYTHON

The first two are clones, and PYTHON has both tools and the examples' packages. The tools run
with no network and no other limit, in a copy of each example, and only where dgm gave a score.
"""

import csv
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PATIENCE = 420
OFFLINE = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--die-with-parent"]
OFFLINE += ["--proc", "/proc", "--tmpfs", "/run", "--unsetenv", "DOCKER_HOST"]
OPENEVOLVE = """
import asyncio, json, sys, os
from openevolve.config import Config
from openevolve.evaluator import Evaluator
from openevolve.utils.metrics_utils import get_fitness_score
program, evaluator, *file = sys.argv[1:]
config = Config.from_yaml(file[0]) if file else Config()
judge = Evaluator(config.evaluator, evaluator, suffix=os.path.splitext(program)[1])
metrics = asyncio.run(judge.evaluate_program(open(program).read()))
print("\\nSCORE", get_fitness_score(metrics, config.database.feature_dimensions), flush=True)
os._exit(0)
"""
NAMED = {
    "circle_packing": ["initial_program.py", "evaluator.py", "config_phase_1.yaml"],
    "llm_prompt_optimization": ["initial_prompt.txt", "evaluator.py", "config.yaml"],
    "lm_eval": ["initial_content_stub.txt", "evaluator_stub.py", "config.yml"],
    "sldbench": ["init_program.py", "evaluator.py", "configs/sft_scaling_law.yaml"],
}
"""The files that an example's README names, where they are not the usual ones."""


def run(command, folder):
    env = {**os.environ, "OPENAI_API_KEY": "none"}
    try:
        return subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"not done after {PATIENCE} s")


def own_score(tool, folder, python):
    with tempfile.TemporaryDirectory() as place:
        copy = shutil.copytree(folder, Path(place, "examples", "all", folder.name))
        Path(place, "AlgoTune").symlink_to(folder.resolve().parents[2] / "AlgoTune")
        if tool == "shinka":
            program = next(copy.glob("initial.*")).name
            flags = ["--program_path", program, "--results_dir", "out"]
            run([*OFFLINE, python, "evaluate.py", *flags], copy)
            return json.loads((copy / "out/metrics.json").read_text())["combined_score"]
        usual = [path.name for path in copy.glob("initial_program.*")][:1]
        usual += ["evaluator.py", *(path.name for path in copy.glob("config.yaml"))]
        files = NAMED.get(folder.name, usual)
        said = run([*OFFLINE, python, "-c", OPENEVOLVE, *files], copy).stdout
        return float(said.rpartition("SCORE")[2]) if "SCORE" in said else math.nan


def survey(tool, folder, python):
    names = NAMED.get(folder.name) if tool == "openevolve" else None
    files = [*names[:2], "--config", names[2]] if names else []
    command = ["dgm", "score", *files, "--json", "--set", f"sandbox.python={python}"]
    if (
        folder.parent.name == "algotune"
    ):  # Its evaluators import a clone that lies beside `examples`.
        command += ["--set", f"sandbox.mounts={folder.resolve().parents[2]}/AlgoTune"]
    done = run(command, folder)
    print(f"--- {folder}\n{done.stderr}", file=sys.stderr, flush=True)
    if done.returncode:
        return "", ""
    return json.loads(done.stdout)["score"], own_score(tool, folder, python)


def main(openevolve, shinka, python, *only):
    table = csv.writer(sys.stdout)
    table.writerow(["tool", "example", "dgm", "own"])
    for tool, clone, files in (
        ("openevolve", openevolve, ("evaluator.py", "evaluator_stub.py")),
        ("shinka", shinka, ("evaluate.py",)),
    ):
        top = Path(clone, "examples")
        for folder in sorted({file.parent for name in files for file in top.rglob(name)}):
            if not only or folder.name in only:
                table.writerow([tool, folder.relative_to(top), *survey(tool, folder, python)])
                sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
