"""A long run's status comes from a file that its writer keeps, but never from a stale one."""

import pytest

import dgm
from archive.ledger import Ledger
from dgm.cli.summary import say_summary
from dgm.results import overview


def grow(attempts):
    step = lambda files, rng: {"x": str(float(files["x"]) + rng.normal())}
    size = lambda files: float(files["x"])
    return dgm.evolve({"x": "0"}, step, size, attempts=attempts, out="run", resume=True)


@pytest.fixture
def told(capsys):
    def both():
        say_summary(run := dgm.open_run("run"))
        return run.status(), capsys.readouterr().out

    return both


def test_it_says_the_same_as_the_ledger_without_reading_the_attempts(monkeypatch, told, tmp_path):
    monkeypatch.setattr(overview, "LONG", 10)
    grow(40)
    with monkeypatch.context() as patch:
        patch.delattr(Ledger, "commits")
        quick = told()
    (tmp_path / "run" / overview.FILE).write_text("{")
    assert told() == quick


def test_a_stale_one_is_passed_over(monkeypatch, told):
    monkeypatch.setattr(overview, "LONG", 10)
    grow(20)
    monkeypatch.setattr(overview, "LONG", 1000)
    grow(25)
    assert told()[0]["attempts"] == 25
    monkeypatch.setattr(overview, "LONG", 10)
    grow(30)
    dgm.hint("run", "Go on.")
    assert len(told()[0]["steering"]) == 1
