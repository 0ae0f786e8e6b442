"""Runs of format 1, and how each is carried on. They use public names alone.

`begin` was called once, with the release. `carry_on` was called with the release too, and what it
gave is kept for the tests to compare with. So the functions here must never change what they do.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent
from unittest import mock

import dgm
from tests.models.scripted import ScriptedServer


def flip(files, rng):
    if rng.random() < 0.03:
        raise RuntimeError("no child")
    bits = files["bits.txt"]
    at = rng.integers(len(bits))
    return {"bits.txt": bits[:at] + "10"[int(bits[at])] + bits[at + 1 :]}


def traps(files):
    """Each block of five bits leads away from its best."""
    bits = files["bits.txt"]
    return sum((4, 3, 2, 1, 0, 5)[bits.count("1", at, at + 5)] for at in range(0, len(bits), 5))


def noisy_traps(files, rng):
    return traps(files) + rng.normal(0, 0.5)


def ragged_traps(files):
    """Each variant has other cases, and other names in its behavior."""
    ones = [at for at, bit in enumerate(files["bits.txt"]) if bit == "1"]
    described = {"behavior": {f"b{at}": at % 5 for at in ones}} if len(ones) % 2 else {}
    return {"score": traps(files), "cases": {str(at): at % 3 for at in ones}, **described}


class Oldest:
    def evict(self, archive):
        if len(archive) > archive.capacity:
            yield dgm.Eviction(next(m for m in archive.ids if m != archive.best.id), "the oldest")


class InProcess:
    runs = ("run",)
    problem = None

    def __init__(self, first, then, score=traps, **options):
        self.first, self.then, self.score, self.options = first, then, score, options

    def evolve(self, attempts, mutate=flip, score=None, **changes):
        options = {"capacity": 16, "out": "run", "resume": True, **self.options, **changes}
        options["gate"] = lambda files: "11011" not in files["bits.txt"]
        seed = {"bits.txt": "01000" * 4}
        dgm.evolve(seed, mutate, score or self.score, attempts=attempts, **options)

    def begin(self):
        self.evolve(self.first)

    def carry_on(self):
        self.evolve(self.then)


class Killed(InProcess):
    """When it is killed, one mutation and one evaluation hang, and later ones have finished."""

    def begin(self):
        self.evolve(self.first)
        if not os.fork():
            first = {"mutation": threading.Lock(), "evaluation": threading.Lock()}

            def hanging(kind, function):
                def call(*arguments):
                    if first[kind].acquire(blocking=False):
                        time.sleep(60)
                    return function(*arguments)

                return call

            scorer = hanging("evaluation", traps)
            threading.Timer(2, os.kill, (os.getpid(), signal.SIGKILL)).start()
            self.evolve(self.first + 12, hanging("mutation", flip), lambda f: scorer(f), workers=4)
        os.wait()


SCORER = """
def quick(variant):
    return -abs(float(variant.read("x.txt")) - 20)


def score(variant):
    x = float(variant.read("x.txt"))
    return {"score": x % 7 - abs(x - 20) / 4, "feedback": f"It is {x:g}."}


def holdout(variant):
    return quick(variant) / 2
"""
SMALL_STEP = "echo $(( $(cat state/x.txt) + DGM_SEED % 9 - 4 )) > state/x.txt"
LARGE_STEP = "echo $(( $(cat state/x.txt) + DGM_SEED % 31 - 15 )) > state/x.txt"


def write_problem(folder="problem", **sections):
    score = {"direction": "maximize", **sections.pop("score", {})}
    settings = {"name": "frozen", "score": score, "search": {"capacity": 4}, **sections}
    files = {"problem.yaml": json.dumps(settings), "scoring/score.py": SCORER, "state/x.txt": "9\n"}
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


class Sandboxed:
    runs = ("run",)
    problem = "problem"

    def __init__(self, first, then, **sections):
        self.first, self.then, self.sections = first, then, sections

    def begin(self):
        write_problem(**self.sections)
        dgm.run("problem", attempts=self.first, out="run")

    def carry_on(self):
        dgm.resume("run", attempts=self.then, problem="problem")


class WithModel(Sandboxed):
    """The model is scripted. Its reply depends on the attempt's number alone."""

    def begin(self):
        with self.serving():
            super().begin()

    def carry_on(self):
        with self.serving():
            super().carry_on()

    @contextmanager
    def serving(self):
        def reply(request):
            attempt = int(re.search(r"This is attempt (\d+)", json.dumps(request))[1])
            value = "word" if attempt % 11 == 0 else attempt * attempt % 37
            return f"Try {value}.\n\nx.txt\n```\n{value}\n```"

        with (
            ScriptedServer(reply) as server,
            mock.patch.dict(os.environ, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none"),
        ):
            yield
            server.shutdown()


class Compared:
    runs = tuple(f"c/arms/{arm}/seed-{n}" for arm in ("archive", "greedy") for n in (0, 1))
    problem = "problem"

    def begin(self):
        write_problem(mutator={"command": LARGE_STEP})
        dgm.compare("problem", seeds=1, attempts=45, out="c")

    def carry_on(self):
        dgm.compare("problem", seeds=2, attempts=45, out="c")


class Swarmed:
    """Eight proposals have been judged, and six more wait at the origin."""

    runs = ("run",)
    problem = "home"

    def begin(self):
        write_problem("home")
        self.shell("""
            git init -q --bare -b main --template= origin.git
            cd home; git init -q -b main --template=; git remote add origin ../origin.git
            echo scoring/ > .gitignore; git add -A; git commit -qm Seed; git push -q origin main
            cd ..; git clone -q --template= origin.git agent
        """)
        self.propose(12, 5, "word", 12, 27, 1, 18, 33)
        self.carry_on()
        self.propose(20, 27, 6, 13, 40, 19)
        self.shell("rm -rf agent")

    def carry_on(self):
        self.shell(f"{sys.executable} -m dgm evaluate home --once --push --out run")

    def propose(self, *values):
        for value in values:
            self.shell(f"""
                cd agent; git fetch -q; git checkout -q --detach origin/main
                echo {value} > state/x.txt; git commit -qam "Try {value}" --allow-empty
                git push -q origin HEAD:refs/heads/proposals/$(git rev-parse --short HEAD)
            """)

    def shell(self, script):
        who = {f"GIT_{r}_{f}": "test" for r in ("AUTHOR", "COMMITTER") for f in ("NAME", "EMAIL")}
        env = {**os.environ, **who, "GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["sh", "-ec", dedent(script)], env=env, check=True)


STAGES = {"stages": [{"function": "quick", "threshold": -12}]}
MIX = [{"name": "small", "command": SMALL_STEP}, {"name": "large", "command": LARGE_STEP}]
MODEL = {"model": "scripted", "price": {"input": 1, "output": 2}, "crossover": 0.3, "repairs": 1}

SCENARIOS = {
    "serial": InProcess(900, 1600),
    "windowed": InProcess(900, 1600, window=4, workers=3, seed=1),
    "noisy": InProcess(
        150, 250, noisy_traps, window=2, holdout=traps, settings={"score.noisy": True}
    ),
    "ragged": InProcess(150, 300, ragged_traps),
    "own-retention": InProcess(150, 300, strategy=Oldest()),
    "killed": Killed(20, 200, seed=2),
    "killed-windowed": Killed(20, 200, window=8, seed=2),
    "staged": Sandboxed(60, 80, score=STAGES, mutator={"command": LARGE_STEP}),
    "mix": Sandboxed(
        60, 80, mutator={"mix": MIX, "bandit": True}, search={"capacity": 4, "window": 3}
    ),
    "model": WithModel(30, 45, mutator=MODEL, search={"capacity": 4, "window": 2, "workers": 2}),
    "comparison": Compared(),
    "swarm": Swarmed(),
}


def record(scenario):
    """What each of its runs holds, but for times."""
    return {path: _of_run(dgm.open_run(path)) for path in scenario.runs if Path(path).exists()}


def _of_run(run):
    def rows(frame, *left_out):
        return json.loads(frame.drop(columns=list(left_out)).to_json(orient="records"))

    status = run.status()
    return {
        "status": {name: status[name] for name in ("state", "stopped_by", "best", "seed", "cost")},
        "attempts": rows(run.attempts()),
        "evictions": rows(run.evictions()),
        "evaluations": rows(
            run.evaluations().sort_values(["id", "purpose", "repeat"]), "seconds", "feedback"
        ),
    }
