"""Finds the numbers in a file that is not Python, and judges any number by its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import yaml

NUMBER = r"[-+]?(?:\d+(?:_\d+)*(?:\.(?!\.)(?:\d+(?:_\d+)*)?)?|\.\d+)(?:[eE][-+]?\d+)?"
"""This matches a decimal number as most languages write it."""
LIKELY, FAIR, UNLIKELY = 1.0, 0.4, 0.03
"""These say how promising a number looks before it has been tried."""

_DATA = (".json", ".toml")
_PLAIN = (".txt", ".csv", ".tsv", ".dat", ".ini", ".cfg", ".conf", ".properties", ".params", "")
_CODE = """
    .c .h .cc .cpp .cxx .hpp .cu .cuh .rs .go .java .kt .scala .swift .cs .js .mjs .cjs .ts .jl .r
    .lua .rb .pl .php .sh .f90 .f95 .zig .nim .hs .ml .pyx .glsl"""
_NOT_A_SETTING = re.compile(
    r"(^|_)(seed|seeds|rng|prng|key|random_?state|version|port|id|pid|axis|dim|ndim|ndigits|indent|"
    r"verbose|verbosity|disp|fontsize|figsize|dpi|n_jobs|status|pi)_?\d*$|^(seed|log|print)_"
)
_NAME_BEFORE = re.compile(
    r"(?:#\s*define\s+(\w+)\s+\(?|([A-Za-z_][\w.-]*)[\"']?\s*(?::\s*[\w.]+\s*)?(?::=|<-|=|:)\s*)$"
)
_ENDS_A_VALUE = re.compile(r"(_?[A-Za-z]\w{0,4})?\s*([;,)}\]]|#|//|/\*|--|!|$)")


class Literal(NamedTuple):
    """Describes where a number stands in a text.

    Attributes:
        promise: How likely it looks to be a setting. With 0 only a comment can have it changed.
        may_flip: Whether its sign can change without changing how the text around it is read.
    """

    start: int
    end: int
    name: str
    promise: float
    may_flip: bool = True


def promise_of_name(name: str) -> float:
    """Return 0 for the name of a random seed, or of another number that is no setting."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name.partition("[")[0]).lower()
    return 0.0 if _NOT_A_SETTING.search(words) else LIKELY


def literals_in(path: str, text: str) -> list[Literal]:
    """Return the numbers of a file, or none if its kind is unknown or it does not parse."""
    name = path.rpartition("/")[2].lower()
    suffix = name[name.rindex(".") :] if "." in name else ""
    if suffix in (".yaml", ".yml"):
        with suppress(yaml.YAMLError, RecursionError):
            return sorted(_in_yaml(text))
    elif suffix in _DATA or suffix in _CODE.split():
        return list(_in_tokens(f"x{suffix}", text, is_data=suffix in _DATA))
    elif suffix in _PLAIN and not text.startswith("#!"):
        return list(_in_plain(text))
    return []


def _in_yaml(text: str) -> Iterator[Literal]:
    ahead = [("", node) for node in yaml.compose_all(text, yaml.SafeLoader)]
    seen = set()
    for name, node in ahead:
        if id(node) in seen:  # An alias leads to it again.
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            ahead += [(str(k.value)[:60] if k.id == "scalar" else name, v) for k, v in node.value]
        elif isinstance(node, yaml.SequenceNode):
            ahead += [(f"{name}[{n}]", item) for n, item in enumerate(node.value)]
        elif not getattr(node, "style", "") and re.fullmatch(NUMBER, node.value):
            end = node.end_mark.index
            yield Literal(end - len(node.value), end, name, promise_of_name(name))


def _in_plain(text: str) -> Iterator[Literal]:
    """Take lines such as `rate = 0.1`, and lines that hold nothing but numbers."""
    for line in re.finditer(r"(?m)^[ \t]*(?:([A-Za-z_][\w.-]*)[ \t]*[=:])?([^#\r\n]*)", text):
        found = list(re.finditer(r"[^\s,;()\[\]]+", line[2]))
        if all(re.fullmatch(NUMBER, word[0]) for word in found):
            for word in found:
                start, name = line.start(2) + word.start(), line[1] or ""
                yield Literal(start, start + len(word[0]), name, promise_of_name(name))


def _in_tokens(filename: str, text: str, is_data: bool) -> Iterator[Literal]:
    """Take what a lexer calls a number. In code it must have a name, or a decimal point."""
    from pygments.lexers import get_lexer_for_filename

    key, done = "", 0
    for start, kind, token in get_lexer_for_filename(filename).get_tokens_unprocessed(text):
        if str(kind).startswith("Token.Name"):
            key = token.strip("\"'")
        if "Comment.Preproc" in str(kind) and (macro := re.match(r"\s*define\s+\w+\s+\(?", token)):
            start += macro.end()
        elif ".Number" not in str(kind) or start < done:
            continue
        before = text[max(0, start - 200) : start].rpartition("\n")[2]
        if before.endswith("-") and re.search(r"[=:(,\[{]\s*-$", before):
            start, before = start - 1, before[:-1]
        number = re.compile(NUMBER).match(text, start)
        if not number or re.match(r"[xXbBoO:.-]|[dD][-+\d]", text[number.end() : number.end() + 2]):
            continue
        done, named = number.end(), _NAME_BEFORE.search(before)
        is_signed = number[0].startswith("-")
        if is_data:
            yield Literal(start, done, key, promise_of_name(key))
        elif named and _ENDS_A_VALUE.match(text[done : done + 80].partition("\n")[0]):
            name = named[1] or named[2]
            promise = promise_of_name(name) * _promise_in_code(name, before, number[0])
            yield Literal(start, done, name, promise, is_signed or "." in number[0])
        else:
            is_setting = "." in number[0] and abs(float(number[0])) not in (0, 1, 2)
            yield Literal(start, done, "", FAIR * is_setting, is_signed)


def _promise_in_code(name: str, before: str, number: str) -> float:
    """A constant is likely to be a setting, and a variable that starts at 0 or 1 is not."""
    if re.search(r"\bfor\b", before):
        return 0.0
    if name.isupper() or re.search(r"\b(const|constexpr|final|define|parameter)\b", before):
        return LIKELY
    return UNLIKELY if abs(float(number)) in (0, 1) else LIKELY
