"""Reads the child out of a working folder in which a mutator has run."""

from __future__ import annotations

from collections.abc import Container

from archive.records import Failure
from archive.tree import Tree
from dgm.problems.checkout import Checkout, Unreadable
from dgm.problems.problem import Problem


def child_in(
    checkout: Checkout, problem: Problem, parent: Tree, mounted: Container[str] = ()
) -> Tree | Failure:
    """The parent as it was changed, unless something beside it changed or it is no variant."""
    before, prefix = checkout.tree, problem.prefix
    given = {path: file for path, file in problem.placed(parent).diff(before).items() if file}
    size = sum(len(file.data) for file in given.values())

    def is_ignored(path: str) -> bool:
        if prefix and path.partition("/")[0] == problem.state:
            return False
        return path.rstrip("/") in mounted or problem.is_ignored(path)

    try:
        after = checkout.read(
            lambda n, total: problem.scope.excess(n - len(given), total - size), is_ignored
        )
    except Unreadable as reason:
        return Failure("scope", f"the child {reason}")
    change = before.diff(after)
    if outside := [path for path in change if path in given or not path.startswith(prefix)]:
        return Failure("scope", f"changed what is not mutable: {', '.join(outside[:5])}")
    return parent.apply({path.removeprefix(prefix): file for path, file in change.items()})
