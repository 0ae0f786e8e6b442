"""A release's runs verify, and go on exactly as that release went on."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

import dgm
from archive.formats import FORMAT
from archive.lineage import Lineage
from archive.strategies.itinerary import Itinerary, Leg
from dgm.folders import open_ledger
from dgm.results.run import history_of
from tests.frozen.scenarios_1 import SCENARIOS, record
from tests.frozen.test_formats import as_then
from tests.support import cli, extract, strict_json

RUNS = Path(__file__).with_name("format-1") / "scenarios"


def unpack(name):
    extract(RUNS / f"{name}.tar.xz")
    return SCENARIOS[name]


def format_of(run):
    with closing(sqlite3.connect(f"file:{run}/run.sqlite?mode=ro", uri=True)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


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
    stored = [run for run in scenario.runs if Path(run).exists()]
    assert_reads_as(scenario, "then.json")
    assert_verifies(scenario)
    assert [format_of(run) for run in stored] == [1] * len(stored), "reading changes nothing"
    scenario.carry_on()
    if name == "noisy":  # It goes on under newer rules for noise, with its past intact.
        then, now = (
            runs["run"] for runs in (json.loads(Path("then.json").read_text()), record(scenario))
        )
        past = ("id", "parent", "score", "tree")
        assert [[row[n] for n in past] for row in now["attempts"][: scenario.first + 1]] == [
            [row[n] for n in past] for row in then["attempts"]
        ]
        assert len(now["attempts"]) == scenario.then + 1
    else:
        assert_reads_as(scenario, "next.json")
    assert_verifies(scenario)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_migration_changes_no_reading_even_for_one_who_has_the_run_open(name):
    scenario = unpack(name)
    for path in filter(Path.exists, map(Path, scenario.runs)):
        before = (reader := dgm.open_run(path)).trials()
        open_ledger(path, write=True).close()
        assert format_of(path) == FORMAT
        assert reader.trials().equals(before)
    assert_reads_as(scenario, "then.json")


KILLED_MIGRATION = """
import os, sqlite3, sys
from archive.formats import migrate
db, left = sqlite3.connect("run/run.sqlite"), iter(range(int(sys.argv[1]), -1, -1))
db.set_trace_callback(lambda sql: next(left) or os.kill(os.getpid(), 9))
migrate(db)
"""


def test_a_kill_at_any_point_of_a_migration_leaves_the_old_run():
    scenario, before = unpack("staged"), Path("run/run.sqlite").read_bytes()
    for statement in count():
        if not subprocess.run([sys.executable, "-c", KILLED_MIGRATION, str(statement)]).returncode:
            break
        assert (format_of("run"), Path("run/run.sqlite").read_bytes()) == (1, before)
    assert statement > 10
    assert_reads_as(scenario, "then.json")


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
