"""Finds the numbers in Python source, and judges from the code around each if it is a setting."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from types import MappingProxyType
from typing import NamedTuple

from dgm.tuning.literals import FAIR, LIKELY, NUMBER, UNLIKELY, Literal, promise_of_name

_NO_SETTINGS = re.compile(
    r"(?i)^(print|p?format|repr|exit|debug|info|warning|.*error|exception|.*seed|seedsequence|"
    r"default_rng|randomstate|prngkey|pcg64|mt19937|reshape|view|permute|transpose|(un)?squeeze)$"
)
"""The arguments of these calls are for show, or draw luck, or give data its shape."""
_SHAPING = re.compile(r"^(zeros|ones|empty|full|eye|round|enumerate|triu_indices)$")
_FOR_SHOW = re.compile(r"(?i)^_*(visuali[sz]e|plot|show|draw|print|display|test)(_|$)")
_TINY = 1e-7
"""A nameless number so small most often guards against rounding."""


class _Place(NamedTuple):
    """Says what holds for all the numbers within a node.

    Attributes:
        name: What the node's value is called, and `is_whole_value` whether it is all of that value.
        assigned: How often the enclosing function assigns to each name.
    """

    name: str = ""
    is_whole_value: bool = False
    trust: float = 1.0
    may_flip: bool = True
    assigned: Mapping[str, int] = MappingProxyType({})


def literals_in_python(text: str) -> list[Literal]:
    """Return the numbers of a source text in order, or none if it does not parse."""
    marked = len(text) - len(source := text.removeprefix("\ufeff"))
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", source)
    starts, found = [*accumulate(map(len, lines), initial=marked)], []
    ahead: list[tuple[ast.AST, _Place]] = [(module, _Place(assigned=_assignments(module)))]
    for node, place in ahead:
        if (value := _value_of(node)) is None:
            ahead += _within(node, place)
        elif isinstance(node, ast.expr) and node.lineno == node.end_lineno:
            line, at = lines[node.lineno - 1], node.col_offset
            at = at if line.isascii() else len(line.encode()[:at].decode())
            start = starts[node.lineno - 1] + at
            end = start + (node.end_col_offset or 0) - node.col_offset
            if re.fullmatch(NUMBER, text[start:end]):
                promise = place.trust * promise_of_name(place.name) * _promise(value, place)
                found.append(Literal(start, end, place.name, promise, place.may_flip))
    return sorted(found)


def _value_of(node: ast.AST) -> float | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        node = node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return None if isinstance(node.value, bool) else node.value
    return None


def _promise(value: float, place: _Place) -> float:
    """A number with a name of its own is the likeliest setting, and a round one the least."""
    is_whole = isinstance(value, int)
    if place.is_whole_value and "[" not in place.name:
        is_counter = value in (0, 1) and place.assigned.get(place.name, 0) > 1
        return UNLIKELY if is_counter else FAIR if place.name in ("n", "N") else LIKELY
    if value in (0, 1, 2) and not place.is_whole_value:
        return UNLIKELY * (1 if is_whole else 3)
    is_round = (4 * value) % 1 == 0 and not (is_whole and place.is_whole_value)
    return FAIR / 2 if is_round or 0 < value < _TINY else FAIR


def _within(node: ast.AST, place: _Place) -> Iterator[tuple[ast.AST, _Place]]:
    """Yield the parts of a node, each with what is known of its numbers."""
    inner = place._replace(is_whole_value=False, may_flip=True)
    barred, doubted = inner._replace(trust=0.0), inner._replace(trust=place.trust * 0.3)

    def named(name: str) -> _Place:
        return inner._replace(name=name, is_whole_value=True)

    if isinstance(node, ast.stmt):
        inner = inner._replace(name="")
    match node:
        case ast.JoinedStr() | ast.MatchValue():
            return
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs = zip(target.elts, value.elts, strict=False)
                yield from ((each, named(_name_of(name))) for name, each in pairs)
            else:
                is_item = isinstance(target, ast.Subscript) and not isinstance(
                    getattr(target.slice, "value", 0), str
                )
                yield value, named(_name_of(target) + "[]" * is_item)
        case ast.AugAssign(target, _, value):
            yield value, inner._replace(name=_name_of(target))
        case ast.FunctionDef(name, args, body) | ast.AsyncFunctionDef(name, args, body):
            trust = 0.0 if _FOR_SHOW.match(name) else place.trust
            inner = inner._replace(trust=trust, assigned=_assignments(node))
            names = [*reversed(args.posonlyargs + args.args)]
            given = [*zip(names, reversed(args.defaults), strict=False)]
            given += [(a, d) for a, d in zip(args.kwonlyargs, args.kw_defaults, strict=True) if d]
            yield from ((default, named(arg.arg)) for arg, default in given)
            yield from ((statement, inner) for statement in body)
        case ast.If(ast.Compare(ast.Name("__name__")), body):
            yield from ((statement, inner._replace(trust=place.trust / 2)) for statement in body)
        case ast.Assert() | ast.Raise():
            yield from ((child, barred) for child in ast.iter_child_nodes(node))
        case ast.Call(function, arguments, keywords):
            called = _name_of(function)
            if _NO_SETTINGS.match(called) or called == "Random":
                inner = barred
            elif _SHAPING.match(called):
                inner = doubted
            yield function, inner
            name = place.name or called * (called == "range" or not hasattr(builtins, called))
            yield from ((each, inner._replace(name=name)) for each in arguments)
            yield from ((keyword.value, named(keyword.arg or "")) for keyword in keywords)
        case ast.Dict(keys, values):
            for key, value in zip(keys, values, strict=True):
                is_named = isinstance(key, ast.Constant)
                yield value, named(str(getattr(key, "value", ""))[:60]) if is_named else inner
        case ast.List(items) | ast.Tuple(items):
            for number, item in enumerate(items):
                yield item, place._replace(name=place.name and f"{place.name}[{number}]")
        case ast.Subscript(value, index):
            yield value, inner
            yield index, doubted
        case ast.BinOp(left, ast.Pow(), right):
            yield left, inner._replace(may_flip=False)
            yield right, inner
        case _:
            yield from ((child, inner) for child in ast.iter_child_nodes(node))


def _name_of(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _assignments(scope: ast.AST) -> Counter[str]:
    stores = (n for n in ast.walk(scope) if isinstance(getattr(n, "ctx", None), ast.Store))
    return Counter(map(_name_of, stores))
