"""Runs of format 2, and how each is carried on. They use public names alone.

As for format 1, what the release made of them is kept, so they must never change what they do.
Agents and tasks are simulated, and the model is scripted.
"""

import json
import os
import re
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest import mock

import dgm
from tests.frozen.scenarios_1 import LARGE_STEP, InProcess, noisy_traps, traps, write_problem
from tests.models.scripted import ScriptedServer

SEED = {"skills.txt": "0.0\n0.0\n0.0\n"}
TASKS, HELD_OUT = [str(n) for n in range(0, 30, 2)], [str(n) for n in range(1, 19, 2)]
QUALITY_AND_SIZE = {"score": "maximize", "size": "minimize"}


def nudge(files, rng):
    skills = files["skills.txt"].split()
    at = rng.integers(len(skills))
    skills[at] = f"{float(skills[at]) + rng.normal(0.3, 0.8):.3f}"
    return {"skills.txt": "\n".join([*skills, ""])}


def attempt_task(files, task, rng):
    if rng.random() < 0.02:
        return "no score"
    skills = list(map(float, files["skills.txt"].split()))
    passed = skills[int(task) % 3] + rng.logistic() > int(task) / 15
    size = sum(map(abs, skills))
    return {"score": float(passed), "size": size, "cost": 0.25, "trace": f"on {task}: {passed}"}


class ByTrials:
    runs = ("run",)
    problem = None

    def __init__(self, first, then, settings=None, **options):
        self.first, self.then, self.options = first, then, options
        self.settings = {"score.noisy": True, **(settings or {})}

    def evolve(self, trials, trial=attempt_task):
        options = {"capacity": 8, "out": "run", "resume": True, **self.options}
        settings = {**self.settings, "stop.trials": trials}
        tasks = {"tasks": TASKS, "holdout_tasks": HELD_OUT, "trial": trial}
        dgm.evolve(SEED, nudge, **tasks, settings=settings, **options)

    def begin(self):
        self.evolve(self.first)

    def carry_on(self):
        self.evolve(self.then)


class KilledInATrial(ByTrials):
    def begin(self):
        if not os.fork():
            calls = count(1)

            def trial(files, task, rng):
                if next(calls) == self.first:
                    os.kill(os.getpid(), signal.SIGKILL)
                return attempt_task(files, task, rng)

            self.evolve(self.then, trial)
        os.wait()


class Ablated(ByTrials):
    def begin(self):
        super().begin()
        self.ablate(120)

    def carry_on(self):
        self.ablate(200)

    def ablate(self, trials):
        dgm.ablate("run", tasks=TASKS, trial=attempt_task, trials=trials)


def traps_and_ones(files):
    return {"score": traps(files), "size": files["bits.txt"].count("1")}


TASK_SCORER = """
def tasks():
    return ["10", "20", "30"]


def holdout_tasks():
    return ["15", "25"]


def trial(variant, task):
    x = float(variant.read("x.txt"))
    return {"score": -abs(x - int(task)), "size": abs(x), "trace": f"{x:g} on {task}"}
"""
TEACHER = f'{LARGE_STEP}; echo "Title: move to $(cat state/x.txt)"; echo "Lesson: $DGM_MOVE"'


class Steered:
    """Tasks, objectives and lessons in a sandbox. Some messages still wait in its inbox."""

    runs = ("run",)
    problem = "problem"

    def begin(self):
        write_problem(score={"objectives": QUALITY_AND_SIZE}, mutator={"command": TEACHER})
        Path("problem/scoring/score.py").write_text(TASK_SCORER)
        dgm.run("problem", attempts=3, out="run")
        dgm.hint("run", "Stay near twenty.")
        dgm.hint("run", "Größer ist besser.")
        dgm.add("run", {"x.txt": "18\n"}, parent=0)
        dgm.adjust("run", {"stop.attempts": 6})
        dgm.resume("run")
        dgm.hint("run", withdraw=2)
        dgm.add("run", {"x.txt": "word\n"})
        dgm.add("run", {"x.txt": "21\n"})

    def carry_on(self):
        dgm.resume("run", attempts=9, problem="problem")


class Rescored:
    """A run whose scorer was changed, and one that started from it and from one more seed."""

    runs = ("first", "second")
    problem = "problem"

    def begin(self):
        write_problem(mutator={"command": LARGE_STEP})
        dgm.run("problem", attempts=8, out="first")
        scorer = Path("problem/scoring/score.py")
        scorer.write_text(scorer.read_text().replace("x % 7", "x % 5"))
        dgm.resume("first", attempts=10, accept_changes=True)
        dgm.run("problem", attempts=3, out="second", start_from=["first", {"x.txt": "-7\n"}])

    def carry_on(self):
        for run in self.runs:
            dgm.resume(run, attempts=13, problem="problem")


class WithModel:
    """The scripted model's reply depends on the attempt's number alone."""

    runs = ("run",)
    problem = "problem"

    def begin(self):
        model = {"model": "scripted", "price": {"input": 1, "output": 2}, "max_similarity": 0.9}
        write_problem(mutator=model, search={"capacity": 4, "window": 2, "workers": 2})
        with self.serving():
            dgm.run("problem", attempts=10, out="run", settings={"stop.cost": 5})

    def carry_on(self):
        with self.serving():
            dgm.resume("run", attempts=15, problem="problem")

    @contextmanager
    def serving(self):
        def reply(request):
            attempt = int(re.search(r"This is attempt (\d+)", json.dumps(request))[1])
            value = attempt * attempt % 24
            return f"Try {value}.\n\nx.txt\n```\n{value}\n```\n\nLesson: {value} was tried."

        with (
            ScriptedServer(reply) as server,
            mock.patch.dict(os.environ, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none"),
        ):
            yield
            server.shutdown()


class OwnLoop:
    """It stops with two jobs open."""

    runs = ("run",)
    problem = None

    def begin(self):
        with self.searching() as search:
            search.ask(), search.ask()

    def carry_on(self):
        with self.searching():
            pass

    @contextmanager
    def searching(self):
        with dgm.Search(SEED, score=0, capacity=8, out="run", resume=True) as search:
            for _ in range(30):
                job = search.ask()
                child = nudge(job.files, job.rng)
                search.tell(job, child, min(map(float, child["skills.txt"].split())))
            yield search


def _allocated(name):
    return ByTrials(150, 250, {"search.allocation": name})


SCENARIOS = {
    "serial": InProcess(350, 500, strategy="archive@2"),
    "islands": InProcess(80, 140, strategy="islands@1", window=3, workers=2),
    "raced": InProcess(30, 50, noisy_traps, holdout=traps, settings={"score.noisy": True}),
    "objectives": InProcess(
        80, 140, traps_and_ones, settings={"score.objectives": QUALITY_AND_SIZE}
    ),
    "adaptive": ByTrials(300, 450, window=4, workers=3),
    "adaptive-objectives": ByTrials(150, 250, {"score.objectives": QUALITY_AND_SIZE}),
    **{name: _allocated(name) for name in ("all", "staged", "huxley", "minibatch")},
    "killed": KilledInATrial(97, 200, window=4),
    "ablated": Ablated(200, 200),
    "steered": Steered(),
    "rescored": Rescored(),
    "model": WithModel(),
    "own-loop": OwnLoop(),
}


def record(scenario):
    """What each of its runs holds, but for times."""
    return {path: _of_run(dgm.open_run(path)) for path in scenario.runs}


def _of_run(run):
    def rows(frame, *left_out):
        return json.loads(frame.drop(columns=list(left_out)).to_json(orient="records"))

    status, has = run.status(), run.path.joinpath
    facts = ("state", "stopped_by", "strategy", "best", "seed", "gain", "improved", "cost")
    trials = run.trials().sort_values(["id", "purpose", "task", "repeat", "score"])
    return {
        "status": {name: status[name] for name in (*facts, "trials", "steering")},
        "attempts": rows(run.attempts()),
        "evictions": rows(run.evictions()),
        "trials": rows(trials, "seconds", "feedback"),
        "front": rows(run.front()) if status["front"] else None,
        "transfer": rows(run.transfer()) if status["started_from"] else None,
        "ablation": rows(run.ablation().table()) if has("ablation").exists() else None,
    }
