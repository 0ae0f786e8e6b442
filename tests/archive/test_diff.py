import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from archive.diff import unified_diff
from archive.tree import File, Tree
from tests.results.scripted import valley

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "d"]), max_size=40).map("".join)


def diff(old, new):
    return "".join(unified_diff(Tree.of({"f": File(old)}), Tree.of({"f": File(new)})))


def test_any_two_variants_have_a_diff():
    run = valley().run
    header = "diff --git a/x.txt b/x.txt\n--- a/x.txt\n+++ b/x.txt\n"
    assert run.diff(3, 7) == header + "@@ -1 +1 @@\n-3\n+7\n"
    assert run.diff(0, 6) == ""


@settings(deadline=None, max_examples=60)
@given(TEXTS, TEXTS)
def test_git_applies_the_diff_of_any_two_texts(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("apply")
    (folder / "f").write_text(old)
    patch = diff(old.encode(), new.encode())
    command = ["git", "apply", "--allow-empty", "--whitespace=nowarn"]
    subprocess.run(command, input=patch, text=True, cwd=folder, check=True)
    assert (folder / "f").read_text() == new


def test_a_long_file_shows_only_the_changed_lines_and_three_around_them():
    old = "".join(f"{n}\n" for n in range(50_000)).encode()
    lines = diff(old, old.replace(b"\n25000\n", b"\nx\n")).splitlines()
    assert lines[3] == "@@ -24998,7 +24998,7 @@"
    assert lines[6:10] == [" 24999", "-25000", "+x", " 25001"]


def test_bytes_that_are_not_text_are_only_named():
    assert diff(b"a\n", b"\xff\n").endswith("Binary files a/f and b/f differ\n")
