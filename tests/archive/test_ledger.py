import sqlite3
from contextlib import closing

import numpy as np
import pytest

import dgm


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


def test_a_newer_format_is_refused(tmp_path):
    small_run(tmp_path / "run")
    with closing(sqlite3.connect(tmp_path / "run/run.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(dgm.InputError, match=r"format 99.*Upgrade"):
        dgm.open_run(tmp_path / "run")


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
