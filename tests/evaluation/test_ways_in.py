"""One gate and one kind of tree, whichever way a run is started."""

from pathlib import Path

import pytest

import dgm
from tests.support import rows, write_problem

SEED = {"x.txt": "0\n", "fixed.json": "{}\n"}


def by_evolve(child, settings):
    return dgm.evolve(SEED, lambda *_: child, lambda _: 1, attempts=1, settings=settings)


def by_search(child, settings):
    search = dgm.Search(SEED, score=1, settings=settings)
    search.tell(search.ask(), child, 1)
    return search.run


def by_run(child, settings):
    problem = write_problem("p", files={f"state/{name}": text for name, text in SEED.items()})
    return dgm.run(problem, mutate=lambda *_: child, attempts=1, settings=settings)


@pytest.mark.parametrize(
    ("change", "settings", "stage"),
    [
        ({"x.txt": "666"}, {"gate.forbid": "6+"}, "safety"),
        ({"fixed.json": "[]"}, {"mutable": "x.txt"}, "scope"),
        ({"new.txt": ""}, {"mutable": "!new.txt"}, "scope"),
        ({"new.txt": ""}, {"gate.max_files": 2}, "scope"),
        ({"x.txt": "1" * 50}, {"gate.max_size": 40}, "scope"),
        ({"fixed.json": "{"}, {}, "compile"),
        ({"x.txt": "1"}, {"gate.forbid": "6+", "mutable": "x.txt"}, None),
    ],
)
def test_each_way_gives_the_same_verdict(change, settings, stage):
    children = [rows(way(SEED | change, settings))[1] for way in (by_evolve, by_search, by_run)]
    ((found, _),) = {(child["stage"], child["reason"]) for child in children}
    assert found == stage


@pytest.mark.parametrize("way", [by_evolve, by_search])
@pytest.mark.parametrize("setting", ["gate.smoke", "gate.compile", "gate.critic"])
def test_a_stage_that_needs_a_sandbox_is_refused_and_not_skipped(way, setting):
    with pytest.raises(dgm.InputError, match=f"{setting} needs a problem folder"):
        way(SEED, {setting: "exit 1"})


def test_a_function_keeps_modes_and_links():
    problem = write_problem("p", files={"state/a.sh": "#!/bin/sh\n", "state/b.sh": "#!/bin/sh\n"})
    (problem / "state/link").symlink_to("x.txt")
    edit = lambda files, rng: files | {"x.txt": "1", "b.sh": "#!/bin/sh\ntrue\n"}
    dgm.run(problem, mutate=edit, attempts=1).export("child")
    modes = {name: Path("child", name).stat().st_mode & 0o100 for name in ("a.sh", "b.sh", "x.txt")}
    assert modes == {"a.sh": 0o100, "b.sh": 0o100, "x.txt": 0}
    assert Path("child/link").readlink() == Path("x.txt")
