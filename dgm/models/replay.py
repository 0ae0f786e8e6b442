"""Answers requests from the calls that an earlier run stored."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from archive.records import Call
from archive.tree import digest
from dgm.errors import RunError
from dgm.folders import find_run, open_ledger
from dgm.models.answers import Answer
from dgm.models.model import is_refusal

_BUDGET = re.compile(r"(This is attempt \d+) of \d+, so \d+ are left after it")


class Replay:
    """The same request gets the same replies, in their order. The last one then stands."""

    def __init__(self, run: Path) -> None:
        self._run = run
        self._answers: defaultdict[str, list[Answer]] = defaultdict(list)
        with closing(open_ledger(find_run(run))) as ledger:
            for call in ledger.calls():
                if answer := _answer(call):
                    self._answers[_key(call.request)].append(answer)

    def __call__(self, request: Mapping[str, Any]) -> Answer:
        answers = self._answers.get(_key(request))
        if not answers:
            raise RunError(
                f"{self._run} holds no reply to this prompt. A replay needs the same problem and "
                "settings, and a run that had one worker or a window."
            )
        return answers.pop(0) if len(answers) > 1 else answers[0]


def _answer(call: Call) -> Answer | None:
    """Of errors, only a refusal shaped the run; the others were tried again."""
    failed = re.match(r"HTTP (\d+)", call.error or "")
    status = int(failed[1]) if failed else 200
    answer = Answer(status, call.reply, call.error, call.input_tokens, call.output_tokens)
    return answer if is_refusal(answer) or not call.error else None


def _key(request: Mapping[str, Any]) -> str:
    """A prompt tells the budget, which differs if the run was extended."""
    return digest(_BUDGET.sub(r"\1", json.dumps(request, sort_keys=True)).encode())
