import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest

import dgm
from tests.support import DGM, strict_json


def small_run(out):
    return dgm.evolve(
        {"x": "0"}, lambda f, r: {"x": str(r.random())}, lambda f: f["x"], attempts=5, out=out
    )


@pytest.mark.parametrize("statement", ["UPDATE attempts SET score = 9", "DELETE FROM mutations"])
def test_nothing_in_it_can_be_changed(tmp_path, statement):
    small_run(tmp_path / "run")
    with (
        closing(sqlite3.connect(tmp_path / "run/run.sqlite")) as db,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        db.execute(statement)


def test_a_run_on_a_read_only_disk_can_be_read(tmp_path, need_sandbox):
    best = small_run(tmp_path / "run").best.score
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "run/run.sqlite", copy)
    frozen = [need_sandbox("bwrap"), "--dev-bind", "/", "/", "--ro-bind", copy, copy]
    status = subprocess.check_output([*frozen, *DGM, "status", copy, "--json"])
    assert strict_json(status)["best"]["score"] == best


def test_it_grows_with_the_changes_and_not_with_the_tree(tmp_path):
    rng = np.random.default_rng(0)
    seed = {f"d{n % 10}/f{n}": rng.bytes(5000).hex() for n in range(100)}

    def size(attempts):
        out = tmp_path / str(attempts)
        mutate = lambda files, rng: {**files, "d0/new": str(rng.random())}
        dgm.evolve(seed, mutate, lambda files: 0, attempts=attempts, strategy="greedy", out=out)
        return sum(path.stat().st_size for path in out.glob("run.sqlite"))

    assert size(0) > 500_000
    assert size(50) - size(1) < 50 * 4000
