"""Reads ten programs that others wrote, with their own scorers, from clones in one folder.

Five are examples of OpenEvolve and Darwin Derby. Five are evolved programs that pack circles, at
evenly spaced ranks of score among those that beat their seed, draw no random numbers and took under
two seconds. Only ids that begin with 8 to f are taken, since the tuner was designed on the others.
"""

import contextlib
import io
import json
import math
import runpy
import signal
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

SECONDS = 5
"""A program that computes for longer than this has failed."""


class Program(NamedTuple):
    """Holds a source text, the file that scores it, and a function of a text. Higher is better."""

    source: str
    scorer: Path
    measure: Callable[[str], float]

    def score(self, source):
        """Return a text's score, or raise an error if it has none."""
        signal.signal(signal.SIGVTALRM, _give_up)
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS, 0.1)
        try:
            with warnings.catch_warnings(action="ignore"), _silent():
                value = float(self.measure(source))
        except _TooSlow:
            raise TimeoutError from None
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if not math.isfinite(value):
            raise ValueError("the score is not finite")
        return value


def programs(clones):
    examples, derby = Path(clones, "openevolve/examples"), Path(clones, "darwin-derby/examples")
    scorer = examples / "circle_packing/evaluator.py"
    circles = partial(_circles, runpy.run_path(scorer)["validate_packing"])
    found = {"circles": Program(scorer.with_name(_INITIAL).read_text(), scorer, circles)}
    for name, folder, metric in (
        ("signal", "signal_processing", "composite_score"),
        ("hexagons", "alphaevolve_math_problems/hexagon_packing/11", "combined_score"),
    ):
        own = examples / folder / "evaluator.py"
        measure = partial(_evaluated, runpy.run_path(own)["evaluate"], metric)
        found[name] = Program(own.with_name(_INITIAL).read_text(), own, measure)
    for name, file, function, variable in (
        ("rastrigin", "solution.py", "rastrigin", "x"),
        ("packing", "packing.py", "evaluate_packing", "placements"),
    ):
        own = derby / name / "context/problem.py"
        measure = partial(_lowered, runpy.run_path(own)[function], variable)
        found[name] = Program((derby / name / "state" / file).read_text(), own, measure)
    for each in _evolved(Path(clones, "MyOpenEvolve/examples/circle_packing")):
        found[f"evolved {each['id'][:6]}"] = Program(each["code"], scorer, circles)
    return found


_INITIAL = "initial_program.py"


def _evolved(example):
    stored = (json.loads(file.read_text()) for file in sorted(example.glob("**/programs/*.json")))
    fitting = {
        each["code"]: each
        for each in stored
        if each["metrics"].get("validity") == 1 and each["metrics"].get("eval_time", 2) < 2
        if each["id"] >= "8" and "random" not in each["code"] and each["metrics"]["sum_radii"] > 1
    }
    ranked = sorted(fitting.values(), key=lambda each: (each["metrics"]["sum_radii"], each["id"]))
    return [ranked[len(ranked) * fifth // 5 - 1] for fifth in range(1, 6)]


def _run(source):
    exec(source, names := {"__name__": "program"})
    return names


def _circles(is_valid, source):
    """Do what the example's evaluator does, without its second process."""
    centers, radii, _ = map(np.asarray, _run(source)["run_packing"]())
    has_shape = (centers.shape, radii.shape) == ((26, 2), (26,))
    return radii.sum() if has_shape and is_valid(centers, radii) else 0.0


def _evaluated(evaluate, metric, source):
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{Path(folder).name}.py")  # One evaluator imports it by its name.
        file.write_text(source)
        return evaluate(str(file))[metric]


def _lowered(function, variable, source):
    return -function(_run(source)[variable])


class _TooSlow(BaseException):
    """Ends a program even if it catches every Exception."""


def _give_up(*_):
    raise _TooSlow


@contextlib.contextmanager
def _silent():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield
