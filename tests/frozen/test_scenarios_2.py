"""Runs of format 2 verify, and go on exactly as they did when they were frozen."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from dgm.folders import open_ledger
from dgm.runs.verification import verify
from tests.frozen.scenarios_2 import SCENARIOS, record
from tests.frozen.test_formats import as_then
from tests.support import extract

RUNS = Path(__file__).with_name("format-2") / "scenarios"
ROUNDING = 1e-6
"""Estimates come from linear algebra, whose last digits depend on the processor."""


def unpack(name):
    extract(RUNS / f"{name}.tar.xz")
    return SCENARIOS[name]


def stored(name):
    unpack(name)
    return json.loads(Path("then.json").read_text())


def assert_reads_and_verifies(scenario, file):
    expected = json.loads(Path(file).read_text())
    assert as_then(record(scenario), expected, ROUNDING) == expected
    problem = scenario.problem and Path(scenario.problem)
    for run in map(Path, scenario.runs):
        with closing(open_ledger(run)) as ledger:
            passed = [check.passed for check in verify(ledger, run, problem)]
        assert passed == [True, True, True, bool(problem) or None]


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_reads_verifies_and_goes_on_as_in_the_release(name):
    scenario = unpack(name)
    assert Path("then.json").read_text() != Path("next.json").read_text()
    assert_reads_and_verifies(scenario, "then.json")
    scenario.carry_on()
    assert_reads_and_verifies(scenario, "next.json")


def test_one_run_has_trials_hints_added_variants_lessons_objectives_and_an_inbox():
    run = stored("steered")["run"]
    assert {row["task"] for row in run["trials"]} == {"10", "15", "20", "25", "30"}
    assert {entry["kind"] for entry in run["status"]["steering"]} >= {"hint", "adjustment"}
    assert {row["origin"] for row in run["attempts"]} == {None, "added"}
    assert any(row["lesson"] for row in run["attempts"])
    assert set(run["front"][0]) == {"id", "score", "size"}
    assert len(list(Path("run/inbox").glob("*.json"))) == 3


def test_one_run_was_carried_over_and_one_was_killed_with_steps_open():
    origins = {row["origin"] for row in stored("rescored")["second"]["attempts"]}
    assert origins == {None, "carried", "seed"}
    assert stored("killed")["run"]["status"]["state"] == "interrupted"
    with closing(open_ledger(Path("run"))) as ledger:
        assert len(ledger.decisions()) > len(list(ledger.commits()))
