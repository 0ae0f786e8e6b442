"""Conditions on metrics, such as `error_rate < 0.1`."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FORM = re.compile(r"([^<>=!]+)(<=|>=|==|!=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


@dataclass(frozen=True)
class Guard:
    metric: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Guard:
        match = _FORM.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not a guard; write it like 'error_rate < 0.1'")
        return cls(match[1].strip(), match[2], float(match[3]))

    def violation(self, metrics: Mapping[str, object]) -> str | None:
        """Why the metrics break this guard, if they do. A missing metric breaks it."""
        value = metrics.get(self.metric)
        if not isinstance(value, int | float):
            return f"the guard needs a number for {self.metric}, and the scorer gave none"
        if _RELATIONS[self.relation](value, self.bound):
            return None
        return f"{self.metric} is {value}, and must be {self.relation} {self.bound:g}"
