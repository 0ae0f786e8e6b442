"""`dgm.Search`: the user's own loop on the same engine."""

import math
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgm
from archive.strategies import STRATEGIES
from tests.support import cli, rows

SEED = {"bits": "010000100"}


def flip(files, rng):
    bits, at = files["bits"], rng.integers(9)
    return {"bits": bits[:at] + "10"[int(bits[at])] + bits[at + 1 :]}


def traps(files):
    blocks = [(2, 1, 0, 3)[files["bits"].count("1", at, at + 3)] for at in (0, 3, 6)]
    score = math.nan if files["bits"].startswith("101") else sum(blocks) / 9
    return {"score": score, "cases": [block / 3 for block in blocks], "ones": sum(blocks)}


def new(**options):
    return dgm.Search(SEED, score=traps(SEED), **options)


def answer(search, job):
    search.tell(job, child := flip(job.files, job.rng), traps(child))


def unbriefed(run):
    """`dgm.evolve` gives no brief, and so asks for no move."""
    return [row | {"move": None} for row in rows(run)]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_job_at_a_time_gives_the_history_of_evolve(strategy):
    gate = {"gate.forbid": "0110", "gate.guards": "ones > 1", "stop.attempts": 150}
    options = {"strategy": strategy, "capacity": 5, "seed": 3, "settings": gate}
    search = new(direction="minimize", **options)
    for _ in range(150):
        answer(search, search.ask())
    evolved = dgm.evolve(SEED, flip, traps, direction="minimize", **options)
    assert unbriefed(search.run) == rows(evolved)
    assert search.run.evictions().equals(evolved.evictions())


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_jobs_are_told_in_any_order_and_come_again_after_a_resume(tmp_path_factory, seed):
    out, rng, held = tmp_path_factory.mktemp("any") / "run", random.Random(seed), {}
    search = new(out=out, capacity=3)
    for _ in range(60):
        if (draw := rng.random()) < 0.5 or not held:
            job = search.ask()
            earlier = held.setdefault(job.id, job)
            assert (job.parent, job.files, job.brief) == (
                earlier.parent,
                earlier.files,
                earlier.brief,
            )
        elif draw < 0.9:
            answer(search, pickle.loads(pickle.dumps(held.pop(rng.choice(list(held))))))
        else:
            search = new(out=out, capacity=3, resume=True)
    search = new(out=out, capacity=3, resume=True)
    again = [search.ask() for _ in held]
    assert [job.id for job in again] == sorted(held)
    assert [job.rng.random() for job in again] == [held[job.id].rng.random() for job in again]
    for job in again:
        answer(search, job)
    assert [row["id"] for row in rows(search.run)] == list(range(len(rows(search.run))))
    search.close()
    cli("verify", out)


KILLED = """
import os, dgm
search = dgm.Search({"x": "0"}, score=0, out="run")
first, second, third = search.ask(), search.ask(), search.ask()
search.tell(second, {"x": "5"}, 5)
os.kill(os.getpid(), 9)
"""


def test_after_a_kill_the_open_jobs_are_handed_out_again():
    subprocess.run([sys.executable, "-c", KILLED])
    assert dgm.open_run("run").status()["state"] == "interrupted"
    with dgm.Search({"x": "0"}, out="run", resume=True) as search:
        jobs = [search.ask() for _ in range(3)]
        assert [(job.id, job.parent) for job in jobs] == [(1, 0), (3, 0), (4, 2)]
        for job in jobs:
            search.tell(job, failure="the oven broke")
    status = dgm.open_run("run").status()
    assert (status["state"], status["failures"]) == ("finished", {"mutate": 3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs the child's files and its score"),
        ((SEED,), "needs the child's files and its score"),
        ((None, 1), "needs the child's files and its score"),
        (("text", 1), "dict of text by path"),
        (({"../x": ""}, 1), "plain relative path"),
        (({"x": "1"}, "high"), "must be a number"),
        (({"x": "1"}, {"accuracy": 1}), "a dict with 'score'"),
    ],
)
def test_a_bad_answer_is_refused_and_the_job_stays_open(arguments, message):
    search = new()
    job = search.ask()
    with pytest.raises(dgm.InputError, match=message):
        search.tell(job, *arguments)
    search.tell(job, {"x": "1"}, 7)
    assert search.run.best.score == 7


def test_a_job_is_told_once_and_to_its_own_search():
    search, other = new(), new()
    job, foreign = search.ask(), other.ask()
    with pytest.raises(dgm.InputError, match="another search"):
        search.tell(foreign, {"x": "1"}, 9)
    search.tell(job, {"x": "1"}, 2)
    with pytest.raises(dgm.InputError, match="told already"):
        search.tell(job, {"x": "2"}, 9)
    other.tell(foreign, {"x": "1"}, 3)
    assert (search.run.best.score, other.run.best.score) == (2, 3)


def test_a_child_that_failed_keeps_its_files_and_later_briefs_say_why():
    search = new(strategy="greedy")
    search.tell(search.ask(), {"x": "1"}, failure="it caught fire")
    assert search.run.variant(1).files == {"x": "1"}
    assert "failed at score: it caught fire" in search.ask().brief


def test_a_stop_or_a_full_window_leaves_nothing_to_ask():
    search = new(settings={"stop.attempts": 3, "search.window": 2})
    first, second = search.ask(), search.ask()
    answer(search, second)
    assert search.ask() is None
    answer(search, first)
    answer(search, search.ask())
    assert search.ask() is None
    assert unbriefed(search.run) == rows(dgm.evolve(SEED, flip, traps, attempts=3, window=2))


def test_threads_may_share_a_search():
    search = new(out="run")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: answer(search, search.ask()), range(100)))
    assert search.run.status()["attempts"] == 100


def test_a_search_that_was_resumed_by_another_says_so():
    old = new(out="run")
    job = old.ask()
    resumed = new(out="run", resume=True)
    with pytest.raises(dgm.InputError, match="resumed by another"):
        answer(old, job)
    answer(resumed, job)
    assert resumed.run.status()["attempts"] == 1


@pytest.mark.parametrize("score", [None, "high", math.nan])
def test_a_bad_seed_leaves_no_folder(score):
    with pytest.raises(dgm.InputError, match="score"):
        dgm.Search(SEED, score=score, out="run")
    assert not Path("run").exists()
