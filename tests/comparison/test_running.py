import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import dgm
from dgm.folders import is_comparison
from dgm.runs.fingerprint import fingerprint
from tests.comparison.walks import paces, step, walk, wander
from tests.support import processes_marked, wait_until


def small(problem=None, **arguments):
    return dgm.compare(problem or walk(), **{"seeds": 2, "attempts": 3, **arguments})


class Oldest:
    def choose(self, archive, rng):
        return archive.ids[0]


def test_each_run_is_the_one_that_evolve_makes_and_no_file_is_left(tmp_path):
    runs = small(strategies=["greedy", Oldest()], seeds=[3, 7], attempts=6, jobs=3).runs()
    assert runs.arm.tolist() == ["greedy", "greedy", "Oldest", "Oldest"]
    assert runs.best.tolist() == [
        dgm.evolve(**walk(), strategy=strategy, seed=seed, attempts=6).best.score
        for strategy in ("greedy", Oldest())
        for seed in (3, 7)
    ]
    assert not any(tmp_path.iterdir())


def test_runs_go_on_at_the_same_time(tmp_path):
    def meet(files, rng):
        (tmp_path / str(os.getpid())).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2, patience=20)
        return {"x": "1"}

    assert small(walk(mutate=meet), seeds=1, attempts=1, jobs=2).runs().best.tolist() == [1, 1]


def test_the_problems_own_stops_do_not_cut_an_arm_short():
    problem = walk(attempts=1, settings={"stop.target": 2, "stop.stale": 1})
    found = small(problem, arms=paces(stuck=-1, fast=2), seeds=1)
    assert found.runs().attempts.tolist() == [3, 3]
    assert found.table().reached.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attempts": None}, "needs a budget"),
        ({"attempts": 0}, "needs a budget"),
        ({"arms": {"a": {}, "b": {"stop.attempts": 9}}}, "equal budget"),
        ({"attempts": None, "arms": {"a": {"time": 1}, "b": {"time": 2}}}, "equal budget"),
        ({"arms": {"a": {}, "b": {"stop": {"stale": 9}}}}, "equal budget"),
        ({"arms": {"a": {}, "b": {"score.noisy": True}}}, "scored alike"),
        ({"arms": {"a": {}, "b": {"seed": 1}}}, "same seeds"),
        ({"arms": {"a": {}, "b": {"search.capacty": 1}}}, "arm b: .*did you mean 'capacity'"),
        ({"strategies": ["greedy"]}, "two arms or more"),
        ({"strategies": ["greedy", "gredy"]}, "unknown strategy 'gredy'"),
        ({"strategies": ["greedy", "frozen"]}, "need a problem folder"),
        ({"arms": {"a": {}, "\x1b[2J": {}}}, "cannot name an arm"),
        ({"baseline": "dgm"}, "not an arm; use archive, greedy"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "seeds must be"),
        ({"target": float("nan")}, "finite score"),
        ({"jobs": 0}, "jobs must be"),
        ({"problem": {"files": {}}}, "missing a required argument: 'mutate'"),
        ({"problem": walk(gate=lambda files: False)}, "the seed fails at the gate"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(arguments, message, tmp_path):
    with pytest.raises(dgm.InputError, match=message):
        small(**arguments, out="c")
    assert not any(tmp_path.iterdir())


def test_failed_runs_are_reported_and_tried_again():
    class Fragile(Oldest):
        def choose(self, archive, rng):
            return 0 if Path("mended").exists() else 1 // 0

    def crash(files, rng):
        if not Path("mended").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return wander(files, rng)

    arms = {"sound": {}, "killed": {"mutate": crash}, "raises": Fragile()}
    found = small(arms=arms, out="c")
    assert found.table().failed.tolist() == [0, 2, 2]
    assert found.verdict.startswith("Incomplete (4 failed of 6 runs)")
    assert "killed failed on seeds 0 and 1: its process was ended by a signal" in str(found)
    assert "ZeroDivisionError" in found.runs().error.iloc[-1]
    assert str(dgm.Comparison.open("c")) == str(found)
    assert "mean of 2 seeds" in found.plot(Figure().subplots()).get_title("left")
    Path("mended").touch()
    assert small(arms=arms, out="c").table().runs.tolist() == [2, 2, 2]


@pytest.mark.parametrize("keep_runs", [True, False])
def test_more_seeds_and_arms_are_added_without_redoing_runs(keep_runs):
    def counted(files, rng):
        with open("calls", "a") as calls:
            calls.write(".")
        return wander(files, rng)

    problem, options = walk(mutate=counted), {"out": "c", "keep_runs": keep_runs}
    small(problem, seeds=1, **options)
    small(problem, strategies=["archive", "greedy", "latest"], seeds=2, **options)
    found = small(problem, strategies=["archive", "greedy", "latest"], seeds=1, **options)
    assert found.table().runs.tolist() == [2, 2, 2]
    assert len(Path("calls").read_text()) == 3 * 2 * 3
    assert Path("c/arms/greedy/seed-1").exists() == keep_runs
    assert (is_comparison("c"), is_comparison("c/arms")) == (True, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attempts": 4}, "stop.attempts was 3 and is now 4"),
        ({"strategies": ["archive", "latest"]}, "arm greedy, it is now missing"),
        ({"problem": walk(mutate=step(2))}, "mutate has changed"),
        ({"problem": walk(mutate=step(1), files={"x": "1"})}, "files has changed"),
    ],
)
def test_another_study_is_refused_and_the_first_is_kept(change, message):
    first = small(walk(mutate=step(1)), seeds=1, out="c")
    with pytest.raises(dgm.InputError, match=message):
        small(**{"problem": walk(mutate=step(1)), **change}, out="c")
    assert dgm.Comparison.open("c").runs().equals(first.runs())


def test_an_arm_that_never_got_going_can_be_mended_in_place():
    arms = paces(sound=1) | {"typo": {"mutate": lambda files, rng: files["y"]}}
    options = {"seeds": 1, "out": "c", "settings": {"stop.crashes": 1}}
    first = small(arms=arms, **options).runs()
    second = small(arms=paces(sound=1, typo=2), **options).runs()
    assert first.state.tolist() == ["finished", "failed"]
    assert (second.best.tolist(), second.seconds[0]) == ([3, 6], first.seconds[0])


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(dgm.InputError, match="holds other files"):
        small(out=tmp_path)
    assert os.listdir(tmp_path) == ["thesis.tex"]


def test_a_damaged_outcome_is_named():
    small(seeds=1, out="c")
    Path("c/arms/greedy/seed-0.json").write_text("{")
    with pytest.raises(dgm.InputError, match=r"seed-0\.json is damaged; delete it"):
        dgm.Comparison.open("c")


def test_a_fingerprint_follows_code_and_data_but_not_layout():
    def of(source):
        exec(source, cell := {"__name__": "notebook"})
        return fingerprint(cell["f"])

    source = "K = {'a', 'b'}\ndef g(x): return x + 1\ndef f(x): return [g(x) for _ in K]"
    assert of(source) == of(f"# A comment.\n\n{source}")
    assert len({of(source), of(source.replace("+ 1", "+ 2")), of(source.replace("'b'", "3"))}) == 3


STUDY = """
import os, time, dgm

def mutate(files, rng):
    with open("calls", "a") as calls:
        calls.write(".")
    if files["x"] == "2" and os.path.exists("c/arms/greedy/seed-0.json") and os.path.exists("hold"):
        open("holding", "w").close()
        time.sleep(600)
    return {"x": str(int(files["x"]) + 1)}

problem = {"files": {"x": "0"}, "mutate": mutate, "score": lambda files: int(files["x"])}
arms = ["greedy", "greedy"]
found = dgm.compare(problem, arms, seeds=1, attempts=4, jobs=1, out="c")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_comparison_leaves_no_process_and_resumes_within_a_run(stop, tmp_path):
    script = tmp_path / "study.py"
    script.write_text(STUDY)
    Path("hold").touch()
    with subprocess.Popen([sys.executable, script], stderr=subprocess.DEVNULL) as study:
        try:
            wait_until(Path("holding").exists)
            assert len(processes_marked(str(script))) == 2
        finally:
            study.send_signal(stop)
    wait_until(lambda: not processes_marked(str(script)))
    assert dgm.Comparison.open("c").runs().state.tolist() == ["finished", "unfinished"]
    Path("hold").unlink()
    assert runpy.run_path(str(script), run_name="__main__")["found"].runs().best.tolist() == [4, 4]
    assert len(Path("calls").read_text()) == 4 + 4 + 1
