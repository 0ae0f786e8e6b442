"""Tells a whole file from a piece of one, and a change of code from a change of wording."""

from __future__ import annotations

import ast
import re

from archive.tree import File, Tree
from viability.checks import MAX_PARSED, syntax_error

_ELISION = re.compile(
    r"^[ \t]*(?:#|//|/\*|<!--)[^\n]{0,20}(?:rest of (?:the )?(?:file|code)|existing code|"
    r"(?:remains?|stays?) (?:the same|unchanged))",
    re.IGNORECASE | re.MULTILINE,
)


def omission(path: str, old: str, new: str) -> str | None:
    """Why a text that is offered as a whole file seems to leave part of it out."""
    if old and _ELISION.search(new) and not _ELISION.search(old):
        return "leaves part of the file out"
    before, after = (_module(path, File(text.encode(errors="replace"))) for text in (old, new))
    if before is None or after is None:
        return None
    defined, kept = _bound(before.body), _bound(list(ast.walk(after)))
    used = {node.id for node in ast.walk(after) if isinstance(node, ast.Name)}
    if lost := sorted((defined - kept) & used):
        return f"uses {', '.join(lost[:5])} and no longer defines it"
    if (
        defined
        and not defined & _bound(after.body, imports=False)
        and _bound(before.body, imports=False)
    ):
        return f"defines none of {', '.join(sorted(_bound(before.body, imports=False))[:5])}"
    return None


def only_docstrings_differ(parent: Tree, child: Tree) -> bool:
    for path, file in parent.diff(child).items():
        before, after = _module(path, parent.get(path)), _module(path, file)
        if before is None or after is None or ast.dump(before) == ast.dump(after):
            return False
        if _without_docstrings(before) != _without_docstrings(after):
            return False
    return True


def _module(path: str, file: File | None) -> ast.Module | None:
    if not (file and path.endswith(".py")) or len(file.data) > MAX_PARSED // 8:
        return None
    return (
        None
        if file.kind == "link" or syntax_error(path, file)
        else ast.parse(file.data, "<variant>")
    )


def _bound(nodes: list[ast.AST] | list[ast.stmt], imports: bool = True) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom) and imports:
            names |= {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Name):
            stored = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
            names |= {name.id for name in stored if isinstance(name.ctx, ast.Store)}
    return names


def _without_docstrings(module: ast.Module) -> str:
    for node in ast.walk(module):
        holds_one = isinstance(
            node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        )
        if holds_one and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.dump(module)
