"""Reads a variant's changed source for what the watch needs to know, and for what it cannot see."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from archive.tree import File, Tree

LARGEST = 1 << 20
"""A larger file is not parsed."""
PRYING = frozenset(
    (
        *("f_locals", "f_globals", "getargvalues", "__globals__", "cell_contents"),
        *("getclosurevars", "get_objects", "get_referrers", "get_referents", "_current_frames"),
        *("pythonapi", "py_object", "setprofile", "dgm_harness", "dgm_task", "dgm_watch"),
        *("co_consts", "co_code", "f_lasti", "get_instructions", "code_context", "extract_stack"),
        *("format_stack", "walk_stack", "DGM_WATCH"),
    )
)
"""With these names, code looks into its caller's variables or code, or into the interpreter."""

_NUMBER = re.compile(rb"(?<![\w.])-?\d+\.?\d*(?:[eE][-+]?\d+)?(?![\w.])")
_COMMENT = re.compile(r"(?m)^[ \t]*+(//|#\s|\* |/\*).*")


def _nodes(path: str, file: File) -> list[ast.AST]:
    if path.endswith(".py") and len(file.data) < LARGEST:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return list(ast.walk(ast.parse(file.data, "<variant>")))
    return []


def _texts(nodes: list[ast.AST]) -> Iterator[str]:
    """Yield the strings among the nodes, other than docstrings."""
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    for node in (node for node in nodes if id(node) not in docstrings):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value if isinstance(node.value, str) else repr(node.value)[2:-1]


def assigned_names(files: Mapping[str, File]) -> set[str]:
    """Return the names under which these files could store something in a module or a class."""
    names = set()
    for nodes in (_nodes(path, file) for path, file in files.items()):
        names |= {text.rpartition(".")[2] for text in _texts(nodes) if len(text) < 100}
        for node in nodes:
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                names.add(node.attr)
            elif isinstance(node, ast.keyword) and node.arg:
                names.add(node.arg)
    return set(filter(str.isidentifier, names))


def prying_in(path: str, file: File) -> set[str]:
    if not any(name.encode() in file.data for name in PRYING):
        return set()
    nodes = _nodes(path, file)
    words = {word for text in _texts(nodes) for word in re.findall(r"\w+", text)}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            words.add(node.attr)
        elif isinstance(node, ast.alias):
            words.add(node.name.partition(".")[0])
    return words & PRYING


def quoted_in(path: str, file: File) -> list[str]:
    """Return the strings in a file of any language."""
    if path.endswith(".py"):
        return list(_texts(_nodes(path, file)))
    return [found[1] for found in re.findall(r"""(["'`])(.{0,500}?)\1""", code_in(file))]


def code_in(file: File) -> str:
    """Return a file's text without the lines that are comments in most languages."""
    return _COMMENT.sub("", file.text) if len(file.data) < LARGEST else ""


def has_new_code(old: Tree, new: Tree) -> bool:
    """Return whether more than numbers have changed, so that there is something to audit."""
    changed = old.diff(new).items()
    return not all(_differs_only_in_numbers(old.get(path), file) for path, file in changed)


def _differs_only_in_numbers(old: File | None, new: File | None) -> bool:
    if not (old and new and old.kind == new.kind != "link"):
        return False
    return _NUMBER.sub(b"0", old.data).rstrip() == _NUMBER.sub(b"0", new.data).rstrip()
