"""Shows `node_modules` as a writable folder of links, since Node's tools keep caches in it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from archive.tree import File, Tree

PACKAGES = ".dgm-packages"


def furnished(tree: Tree, mounts: Mapping[str, Path]) -> tuple[Tree, dict[str, Path]]:
    """The working folder and its mounts, less those for whose folder the tree has a file."""
    links: dict[str, File] = {}
    shown = {}
    for name, source in mounts.items():
        if any(tree.get(str(above)) for above in Path(name).parents):
            continue
        if os.path.basename(name) == "node_modules":
            links |= _links(name, source)
            name = f"{PACKAGES}/{name}"
        shown[name] = source
    return tree.apply(links) if links else tree, shown


def _links(name: str, source: Path) -> Iterator[tuple[str, File]]:
    """A link stays as it is, so that a package of the project leads to the variant's copy."""
    for entry in source.iterdir():
        path = f"{name}/{entry.name}"
        if entry.is_symlink():
            yield path, File(os.fsencode(entry.readlink()), "link")
        elif entry.is_dir() and entry.name.startswith(("@", ".bin")):
            yield from _links(path, entry)
        elif not entry.name.startswith((".cache", ".vite", ".tmp")):
            yield (
                path,
                File(os.fsencode(os.path.relpath(f"/{PACKAGES}/{path}", f"/{name}")), "link"),
            )
