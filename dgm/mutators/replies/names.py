"""Finds the paths of files in lines of prose."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath

MAX_LINE = 1000
"""Characters of a line of prose that are looked at."""

_LANGUAGES = (
    "py python python3 pyi pyx",
    "js javascript jsx mjs cjs ts typescript tsx",
    "c h cc cpp c++ cxx hpp cu cuh cuda",
    "sh bash zsh shell console shell-session terminal",
    "md markdown",
    "yaml yml",
    "json jsonc jsonl",
    "rs rust",
    "go golang",
    "rb ruby",
    "jl julia",
    *("java", "toml", "sql", "lua", "html", "css"),
)
_FAMILY = {name: names.split()[0] for names in _LANGUAGES for name in names.split()}
_SUFFIXES = {*_FAMILY, "txt", "csv", "cfg", "ini", "rst", "j2", "xml", "lean", "tex"}

_PATH = re.compile(r"(?=.*[./])[\w./+@-]+\w")
_KEYWORD = re.compile(r"(?:new |updated )?(?:file(?: ?name)?|path)\s*[:=]?\s+", re.IGNORECASE)
_WORD = re.compile(r"(?<![\w./+@-])[\w./+@-]*\w")
_DECORATION = re.compile(
    r"(?:[^a-z]|\b(?:new|updated?|modified|edit|create|step|file(?:[ _]?name)?|path|name|title|"
    r"b|h\d|code|summary|strong)\b)*+",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[*`'\"\]: ]*+(?:[(\[]|[-\u2013\u2014]+ |#|\d)")
_SET_OFF = re.compile(r"(?:[`*\"']|\b(?:file|create|new|called|named) )$", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(?:#(?!!)|//|--|;|%|/\*|<!--)(.*?)(?:\*/|-->)?")


def family(name: str) -> str | None:
    """The language that a fence's label or a path's suffix stands for, if it is a common one."""
    return _FAMILY.get(name.rpartition(".")[2].lower())


def may_be_in(path: str, language: str) -> bool:
    """Whether a block in that language can be that file."""
    ours, theirs = family(path) if "." in path else None, family(language)
    return not (ours and theirs) or ours == theirs


class Names:
    """The `paths` of a parent's files, which a reply may write with or without the `prefix`."""

    def __init__(self, paths: Collection[str], prefix: str) -> None:
        self.paths, self._prefix = paths, prefix
        self._known = {*paths, *(prefix + path for path in paths)}
        self._suffixes = _SUFFIXES | {PurePosixPath(path).suffix[1:] for path in paths} - {""}
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[path.rpartition("/")[2]].append(path)

    def completed(self, given: str) -> str | None:
        """The existing file that is meant, if only its leading folders are left out."""
        if given in self._known:
            return given
        alike = self._by_name.get(given.rpartition("/")[2], [])
        longer = [path for path in alike if path.endswith(f"/{given}")]
        return longer[0] if len(longer) == 1 else None

    def alone(self, line: str) -> str | None:
        """The path that a line consists of, under any decoration such as `**File: a.py**`."""
        bare = line[:MAX_LINE].strip().lstrip("#*`>- ").removeprefix("// ")
        bare = _KEYWORD.sub("", bare, count=1).strip("*`'\": ").removeprefix("./")
        return bare if bare in self._known or _PATH.fullmatch(bare) else None

    def label(self, line: str) -> str | None:
        """Also a path with a number before it or a remark after it, as in a heading."""
        line = _unescaped(line)
        if (path := self.alone(line)) and re.search(r"[^\W\d]", path):
            return path
        for word in _WORD.finditer(line):
            if self._is_path(path := word[0].removeprefix("./"), set_off=True):
                before, after = line[: word.start()], line[word.end() :]
                if after.startswith(">") and before.endswith("<"):
                    continue
                ends = _DECORATION.fullmatch(after) or _REMARK.match(after)
                return path if ends and _DECORATION.fullmatch(before) else None
        return None

    def in_comment(self, line: str) -> str | None:
        """The path in a first line such as `# state/a.py`."""
        comment = _COMMENT.fullmatch(line[:MAX_LINE].rstrip())
        path = self.alone(comment[1].replace("filepath", "path")) if comment else None
        return path if path and self._is_path(path, set_off=True) else None

    def in_fence(self, info: str) -> str | None:
        """The path in an opening such as `python:a.py` or `py title="a.py"`."""
        words = re.split(r"[\s:={}]+", info[:MAX_LINE].strip("{} "))
        paths = (self.alone(word.strip("\"'()")) for word in reversed(words))
        return next((path for path in paths if path and re.search(r"[./]\w*[^\W\d]", path)), None)

    def mentioned(self, sentence: str) -> tuple[str, ...]:
        sentence, paths = _unescaped(sentence), {}
        for word in _WORD.finditer(sentence):
            set_off = _SET_OFF.search(sentence[max(0, word.start() - 10) : word.start()])
            if self._is_path(path := word[0].removeprefix("./"), bool(set_off)):
                paths[path.removeprefix(self._prefix)] = path
        return tuple(paths.values())

    def _is_path(self, word: str, set_off: bool) -> bool:
        """`Node.js` or `run` in a sentence is no path unless something sets it off as one."""
        if self._prefix and word.startswith(self._prefix):
            return True
        if self.completed(word):
            return set_off or "." in word or "/" in word
        stem, _, suffix = word.rpartition(".")
        return bool(stem) and suffix in self._suffixes and (set_off or "/" in word)


def _unescaped(line: str) -> str:
    return line[:MAX_LINE].replace("\\_", "_")
