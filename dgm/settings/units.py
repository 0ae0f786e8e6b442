"""Durations and sizes, as people type them."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPELLINGS = r"ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?"
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_PART = rf"({_NUMBER}) *({_SPELLINGS}) *"


def seconds(value: object) -> object:
    """Read `90`, `90s` or `1h30m`. What is not text is left to the caller's validation."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{value!r} is not a duration; write it like 90s, 5m or 1h30m")
    parts = re.findall(_PART, text)
    return sum(float(n) * _SECONDS[unit if unit == "ms" else unit[0]] for n, unit in parts)


def size(value: object) -> object:
    """Read `512m` or `2 GB` as bytes, in powers of 1024 as Docker does."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])i?)?b?", value.strip().lower())
    if not match:
        raise ValueError(f"{value!r} is not a size; write it like 512m or 2g")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
