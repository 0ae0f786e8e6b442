"""Freeze a sample of the present format: python -m tests.frozen.make

Run it once, in the commit that brings a new format. A sample is never made again.
"""

import json
import shutil
import zlib
from contextlib import chdir, closing
from pathlib import Path

import dgm
from archive.formats import FORMAT
from dgm.swarm.journal import Head, Journal, Made, Progress
from tests.frozen.readings import of_comparison, of_journal, of_run
from tests.models.scripted import ScriptedServer, error
from tests.support import write_problem

SCORER = """
from random import Random


def quick(variant):
    return float(variant.read("x.txt"))


def score(variant):
    x = quick(variant)
    noise = Random(variant.seed).gauss(0, 0.1)
    return {"score": x + noise, "behavior": [x], "cases": {"odd": x % 2}, "feedback": "Höher!"}


def holdout(variant):
    return quick(variant) / 2
"""


def scripted_reply(request):
    draw = zlib.crc32(json.dumps(request["messages"]).encode()) % 10
    return {0: "No edit.", 1: "x.txt\n```\nword\n```"}.get(draw, f"x.txt\n```\n{draw - 3}\n```")


def make_run():
    server = ScriptedServer(error(429, "slow down"), scripted_reply)
    model = {"model": "scripted", "base_url": server.url, "price": {"input": 1, "output": 2}}
    problem = write_problem(
        "problem",
        SCORER,
        {"state/x.txt": "1\n", "state/bin/tool": "#!/bin/sh\n", "state/naïve name.txt": "ü\n"},
        score={"noisy": True, "repeats": 2, "stages": [{"function": "quick", "threshold": 1}]},
        mutator={**model, "crossover": 0.3, "repairs": 0},
        search={"capacity": 3, "window": 2},
    )
    (problem / "state/link").symlink_to("x.txt")
    (problem / "state/bytes").write_bytes(bytes(range(256)))
    dgm.run(problem, attempts=10, out="run")
    dgm.resume("run", attempts=16, settings={"gate.smoke": "true"}, accept_changes=True)


def make_comparison():
    problem = {
        "files": {"x": "0"},
        "mutate": lambda files, rng: {"x": str(int(files["x"]) + rng.integers(-2, 3))},
        "score": lambda files: int(files["x"]),
    }
    dgm.compare(problem, seeds=2, attempts=8, out="comparison", keep_runs=False)


def make_journal():
    Path("swarm").mkdir()
    with closing(Journal(Path("swarm"))) as journal:
        journal.add([Head("a" * 40, "proposals/a"), pull := Head("b" * 40, "proposals/b", 7)])
        journal.advance(pull, Progress.COMMENTED)
        journal.add_made([Made("c" * 40), Made("d" * 40, 1, "c" * 40)])


if __name__ == "__main__":
    # A run records where its problem was, so it is made in a place that is nobody's own.
    (work := Path("/tmp", f"format-{FORMAT}")).mkdir()
    with chdir(work):
        make_run()
        make_comparison()
        make_journal()
        found = {"run": of_run(), "comparison": of_comparison(), "journal": of_journal()}
        Path("expected.json").write_text(json.dumps(found, indent=1) + "\n")
    shutil.copytree(work, Path(__file__).with_name(work.name), symlinks=True)
    shutil.rmtree(work)
