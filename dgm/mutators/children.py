"""Reads the child out of a working folder in which a mutator has run."""

from __future__ import annotations

from collections.abc import Container

from archive.records import Failure
from archive.tree import Tree
from dgm.problems.problem import Problem
from dgm.workspaces.checkout import Checkout, Unreadable


def child_in(checkout: Checkout, problem: Problem, mounted: Container[str] = ()) -> Tree | Failure:
    """The mutable folder, unless something outside it changed or it is no variant."""
    before, state = checkout.tree, problem.state
    given = [
        file
        for name, e in before.entries.items()
        if name != state
        for _, file in Tree({name: e}).files()
    ]
    size = sum(len(file.data) for file in given)

    def is_ignored(path: str) -> bool:
        top = path.partition("/")[0]
        return top != state and (top in mounted or problem.is_ignored(path))

    try:
        after = checkout.read(
            lambda n, total: problem.scope.excess(n - len(given), total - size), is_ignored
        )
    except Unreadable as reason:
        return Failure("scope", f"the child {reason}")
    outside = [path for path in before.diff(after) if not path.startswith(f"{state}/")]
    if outside:
        return Failure("scope", f"changed what is not mutable: {', '.join(outside[:5])}")
    child = after.entries.get(state)
    return child if isinstance(child, Tree) else Tree()
