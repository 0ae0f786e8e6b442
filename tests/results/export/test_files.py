import os

import pytest

from archive.records import Failure
from archive.tree import File
from dgm import InputError
from tests.results.scripted import Script, valley


def run_of(seed, winner):
    script = Script()
    script.add((), 0, seed)
    script.add(0, 1, winner)
    return script.run


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_the_winner_is_written_with_its_modes_links_and_bytes(tmp_path):
    winner = {
        "bin/go": File(b"#!/bin/sh\n", "executable"),
        "latest": File(b"bin/go", "link"),
        "data": File(b"\0\xff"),
    }
    out = tmp_path / "new" / "out"
    run_of({"a": "0"}, winner).export(out)
    assert sorted(os.listdir(out)) == ["bin", "data", "latest"]
    assert (out / "bin/go").stat().st_mode & 0o100
    assert not (out / "data").stat().st_mode & 0o111
    assert (out / "data").read_bytes() == b"\0\xff"
    assert os.readlink(out / "latest") == "bin/go"


def test_an_evicted_or_failed_variant_can_be_written(tmp_path):
    run = valley().run
    for id_ in (0, 2, 3):
        run.export(tmp_path / str(id_), id=id_)
        assert texts(tmp_path / str(id_)) == {"x.txt": f"{id_}\n"}


def test_exporting_twice_needs_no_force(tmp_path):
    run = run_of({"a": "0"}, {"a": "1", "link": File(b"a", "link")})
    run.export(tmp_path)
    run.export(tmp_path)
    assert texts(tmp_path) == {"a": "1", "link": "1"}


@pytest.mark.parametrize("winner", [{"a": "1", "b": "0", "new": ""}, {"b": "0", "new": ""}])
def test_nothing_is_written_if_a_file_would_be_replaced_or_deleted(tmp_path, winner):
    run = run_of({"a": "0", "b": "0"}, winner)
    run.export(tmp_path, id=0)
    with pytest.raises(InputError, match=r"replace or delete 'a' in .*--force"):
        run.export(tmp_path)
    assert texts(tmp_path) == {"a": "0", "b": "0"}


def test_force_applies_the_winner_and_spares_files_that_the_run_never_saw(tmp_path):
    seed = {"a": "0", "old/b": "0", "was_file": "0", "was_folder/deep/c": "0"}
    winner = {"a": "1", "was_file/d": "1", "was_folder": "1"}
    run = run_of(seed, winner)
    run.export(tmp_path, id=0)
    (tmp_path / "notes").write_text("mine")
    run.export(tmp_path, force=True)
    assert texts(tmp_path) == {**winner, "notes": "mine"}
    assert not (tmp_path / "old").exists()


def test_even_force_leaves_a_folder_of_the_users(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "mine").write_text("mine")
    with pytest.raises(InputError, match="a folder of yours"):
        run_of({"0": "0"}, {"0": "1", "a": "1"}).export(tmp_path, force=True)
    assert texts(tmp_path) == {"a/mine": "mine"}


def test_nothing_is_written_or_deleted_through_a_link(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    out.mkdir()
    elsewhere.mkdir()
    for name in "abc":
        (elsewhere / name).write_text("mine")
    (out / "folder").symlink_to(elsewhere)
    (out / "soft").symlink_to(elsewhere / "a")
    (out / "hard").hardlink_to(elsewhere / "b")
    winner = {"folder/a": "1", "soft": "1", "hard": "1"}
    run = run_of({"folder/c": "0"}, winner)
    with pytest.raises(InputError, match="'folder', 'hard', 'soft'"):
        run.export(out)
    run.export(out, force=True)
    assert texts(out) == winner
    assert texts(elsewhere) == dict.fromkeys("abc", "mine")


def test_a_variant_cannot_plant_files_in_a_repository(tmp_path):
    with pytest.raises(InputError, match="git would take for its own"):
        run_of({"a": "0"}, {"a": "1", ".Git/config": ""}).export(tmp_path, force=True)
    assert not texts(tmp_path)


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("out", {"id": 9}, "no attempt 9"),
        ("out", {"id": 1}, "failed before it had any files"),
        ("out", {"format": "zip"}, "unknown format 'zip'; use files, patch"),
        ("out", {"format": "csv", "id": 0}, "leave out the id"),
        ("out.patch", {}, "would be empty"),
        ("file", {}, "is not a folder"),
        ("file/out", {}, "cannot write"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(tmp_path, place, options, message):
    script = Script()
    script.add((), 0)
    script.add(0, Failure("mutate", "no edit"))
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match=message):
        script.run.export(tmp_path / place, **options)
    assert os.listdir(tmp_path) == ["file"]
