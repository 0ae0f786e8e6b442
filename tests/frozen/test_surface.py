from pathlib import Path

from tests.frozen.surface import surface


def items(lines):
    """Each thing that a line names, and each of its parts."""
    split = [line.split() for line in lines]
    return {(kind, name, part) for kind, name, *parts in split for part in ["", *parts]}


def test_the_public_surface_changes_only_on_purpose():
    released = items(Path(__file__).with_name("surface.txt").read_text().splitlines())
    present = items(surface())
    assert not released - present, "programs rely on these"
    assert not present - released, "if these are to be kept for good, add them to surface.txt"
