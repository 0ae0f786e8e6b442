"""A real Dask scheduler and workers, on loopback."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
from distributed import Client

import dgm
from archive.tree import File, Tree
from dgm.execution.cluster.packing import PackedProblem
from dgm.results.run import history_of
from tests.models.scripted import calling
from tests.support import (
    ADD_ONE,
    RANDOM_STEP,
    cli,
    processes_marked,
    rows,
    start,
    wait_until,
    write_problem,
)


class Dask:
    """Each worker has a folder of its own, and says its name in WORKER."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def worker(self, name, *flags, within=()):
        flags = (self.address, "--no-nanny", "--nthreads=2", "--death-timeout=5", *flags)
        return self._start("worker", *flags, name=name, within=within)

    def _start(self, role, *flags, name="scheduler", within=()):
        (home := self.folder / name).mkdir()
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = ["env", f"WORKER={name}", f"TMPDIR={home}", sys.executable, "-m", "dask", role]
        self.processes.append(subprocess.Popen([*within, *command, *local, *flags], cwd=home))
        return self.processes[-1]


@pytest.fixture
def dask(open_folder):
    cluster = Dask(open_folder)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_workers_come_and_go_and_the_history_is_that_of_a_local_run(dask, tmp_path):
    """The first worker hangs in attempt 5 and is killed. The second joins only after that."""
    mark = f"{tmp_path}/hanging"
    agent = f"""echo $WORKER; cat {tmp_path}/p/scoring/score.py $TMPDIR/dgm-*/*/problem/scoring/*
    test "$WORKER $DGM_ATTEMPT" = "first 5" && sh -c "sleep 600; : {mark}$WORKER"; {RANDOM_STEP}"""
    problem, first = write_problem(tmp_path / "p"), dask.worker("first")
    flags = ["-a", agent, "-n", 14, "--window", 3, "--workers", 3, "--out", "run"]
    driver = start("run", problem, *flags, "--cluster", dask.address)
    wait_until(lambda: processes_marked(f"{mark}first"))
    first.kill()
    dask.worker("second")
    dask.worker("third")
    assert driver.wait(timeout=200) == 0, driver.stdout.read()
    driver.stdout.close()

    run = dgm.open_run("run")
    assert rows(run) == rows(dgm.run(problem, agent=agent, attempts=14, window=3))
    logs = [history_of(run).ledger.mutation(id).log for id in range(1, 15)]
    assert (logs[0].split()[0], logs[4].split()[0] in ("second", "third")) == ("first", True)
    assert "def score" not in "".join(logs)
    wait_until(lambda: not list(dask.folder.glob("[st][eh]*/dgm-*/*")))
    cli("verify", "run")


def test_a_lost_scheduler_stops_the_run_resumably(dask, tmp_path):
    dask.worker("only")
    mark = f"{tmp_path}/hanging"
    agent = (
        f'test "$WORKER $DGM_ATTEMPT" = "only 3" && sh -c "sleep 600; : {mark}$WORKER"; {ADD_ONE}'
    )
    driver = start("run", write_problem("p"), "-a", agent, "-n", 4, "--cluster", dask.address)
    wait_until(lambda: processes_marked(f"{mark}only"))
    dask.scheduler.kill()
    output, _ = driver.communicate(timeout=200)
    assert (driver.returncode, "dgm resume" in output) == (1, True), output
    run = dgm.resume()
    assert (run.best.score, run.status()["failures"]) == (4, {})


def test_a_comparison_shares_the_cluster_and_a_stop_or_a_kill_ends_the_workers_jobs(dask, tmp_path):
    dask.worker("only")
    agent = f'test "$WORKER" = only && {ADD_ONE}'
    found = dgm.compare(
        write_problem("p", mutator={"command": agent}), attempts=2, seeds=2, cluster=dask.address
    )
    assert list(found.runs().best) == [2] * 4
    mark = f"{tmp_path}/hanging"
    stop = {"stop.time": 3}
    dgm.run("p", agent=f"sleep 600; : {mark}", settings=stop, cluster=dask.address)
    wait_until(lambda: not processes_marked(mark))

    agent = f'sh -c "sleep 600; : {mark}$WORKER"'
    driver = start("run", "p", "-a", agent, "--cluster", dask.address)
    wait_until(lambda: processes_marked(f"{mark}only"))
    driver.kill()
    driver.communicate()
    wait_until(lambda: not processes_marked(f"{mark}only"))


def test_any_executor_will_do_and_calls_from_workers_count_against_the_cap(serve):
    server = serve("5")
    improver = "import dgm_model, os\nopen('state/x.txt', 'a').write(dgm_model.chat('?'))"
    problem = write_problem(
        "p",
        files={"state/improver.py": improver, "state/x.txt": "1"},
        mutator={"self": "python state/improver.py", "model": "m", "base_url": server.url},
        gate={"reproduce": False},
    )
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        run = dgm.run(problem, cluster=pool, settings={"stop.tokens": 4000})
    status = run.status()
    assert (run.best.score, status["tokens"], status["stopped_by"]) == (1555, 3000, "tokens")


def test_a_job_carries_its_changes_and_not_the_whole_tree():
    seed = Tree.of({f"d{n % 10}/f{n}": File(b"%d" % n * 1000) for n in range(300)})
    child, packed = seed.apply({"d1/f1": File(b"new")}), PackedProblem(Tree({"state": seed}))
    assert len(packed.dumps(child)) < 10_000 < seed.extent[1] / 50
    assert dict(packed.loads(packed.dumps(child)).files()) == dict(child.files())


def test_workers_that_cannot_see_the_drivers_folder_get_it_once_and_run_the_same_trials(
    dask, tmp_path, monkeypatch
):
    scorer = """
    def tasks():
        return ["1", "2", "3"]

    def trial(variant, task):
        return int(variant.read("x.txt")) >= int(task)
    """
    blind = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", tmp_path, "--die-with-parent"]
    blind += ["--cap-add", "ALL"] * (os.geteuid() == 0)
    for name in ("first", "second"):
        dask.worker(name, within=blind)
    with Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(2)
    sent, dumps = [], pickle.dumps
    monkeypatch.setattr(
        pickle, "dumps", lambda it, *rest, **more: sent.append(type(it)) or dumps(it, *rest, **more)
    )
    problem, given = write_problem("p", scorer), {"agent": ADD_ONE, "attempts": 4, "window": 4}
    there, here = (
        dgm.run(problem, cluster=dask.address, workers=4, **given),
        dgm.run(problem, **given),
    )
    assert rows(there) == rows(here)
    assert there.status()["trials"] == here.status()["trials"] > 4
    assert 1 <= sent.count(Tree) <= 2


def test_a_model_with_a_shell_works_on_the_workers_under_the_cap(dask, serve, tmp_path):
    server = serve(calling("echo 5 >state/x.txt"), "Five")
    dask.worker("only")
    settings = {"mutator.tools": True, "stop.tokens": 500_000}
    given = {"model": "m", "base_url": server.url, "settings": settings, "cluster": dask.address}
    run = dgm.run(write_problem(tmp_path / "p"), attempts=1, **given)
    assert (run.best.score, run.status()["tokens"]) == (5, 2000)


def test_kept_files_travel_to_workers_and_back(dask):
    dask.worker("only")
    count = "variant.run('echo >> $DGM_KEEP/lines; wc -l < $DGM_KEEP/lines').stdout"
    problem = write_problem("p", f"def score(variant):\n    return int({count})\n")
    run = dgm.run(problem, agent=ADD_ONE, attempts=1, tune=2, cluster=dask.address)
    assert (run.best.score, run.best.kept) == (4, {"lines": b"\n" * 4})
