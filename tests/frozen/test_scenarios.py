"""A release's runs verify, and go on exactly as that release went on."""

import json
import tarfile
from pathlib import Path

import pytest

import dgm
from archive.lineage import Lineage
from archive.strategies.itinerary import Itinerary, Leg
from dgm.results.run import history_of
from tests.frozen.scenarios import SCENARIOS, record
from tests.frozen.test_formats import as_then
from tests.support import cli, strict_json

RUNS = Path(__file__).with_name("format-1") / "scenarios"


def unpack(name):
    with tarfile.open(RUNS / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
    return SCENARIOS[name]


def assert_reads_as(scenario, file):
    expected = json.loads(Path(file).read_text())
    assert as_then(record(scenario), expected) == expected


def assert_verifies(scenario):
    problem = ["--problem", scenario.problem] if scenario.problem else []
    for run in filter(Path.exists, map(Path, scenario.runs)):
        checks = strict_json(cli("verify", run, *problem, "--json").stdout)["checks"]
        by_name = isinstance(getattr(scenario, "options", {}).get("strategy", ""), str)
        expected = [True, True, by_name or None, bool(problem) or None]
        assert [check["passed"] for check in checks] == expected


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_reads_verifies_and_goes_on_as_in_the_release(name):
    scenario = unpack(name)
    assert_reads_as(scenario, "then.json")
    assert_verifies(scenario)
    scenario.carry_on()
    assert_reads_as(scenario, "next.json")
    assert_verifies(scenario)


@pytest.mark.parametrize("name", ["serial", "windowed"])
def test_the_long_ones_reach_every_leg_before_and_after_they_were_frozen(name):
    scenario = unpack(name)
    scenario.carry_on()
    run = dgm.open_run("run")
    attempts = history_of(run).lineage
    lineage, legs = Lineage(attempts.direction), []
    for attempt in attempts.attempts.values():
        lineage.add(attempt)
        legs.append(lineage.follow(Itinerary).leg)
    assert set(legs[: scenario.first]) == set(legs[scenario.first :]) == set(Leg)
    assert len(run.evictions()) > 300


@pytest.mark.parametrize("name", ["killed", "killed-windowed"])
def test_the_killed_ones_had_work_in_flight(name):
    unpack(name)
    history = history_of(dgm.open_run("run"))
    saved = {*history.lineage.attempts, *(m.attempt for m in history.ledger.pending())}
    assert history.ledger.pending()
    assert len(saved) <= max(saved), "a mutation is missing"
    assert Path("run/run.sqlite-wal").stat().st_size
