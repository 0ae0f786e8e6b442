"""Answers requests from the calls that an earlier run stored."""

from __future__ import annotations

import json
import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from archive.records import Call
from archive.tree import digest
from dgm.engine.stops import Stop
from dgm.errors import RunError
from dgm.folders import find_run, open_ledger
from dgm.models.answers import REFUSALS, Answer, Fault, Json
from dgm.models.faults import fault_of
from dgm.models.meter import OverBudget
from dgm.models.model import Caller, Question, Refused
from dgm.models.protocols import CHAT

_BUDGET = re.compile(r"(This is attempt \d+) of \d+, so \d+ are left after it")
_HOW_IT_RAN = re.compile(r"## How it ran.*?## Budget")
_OLD_FIELDS = """
    model messages frequency_penalty max_completion_tokens max_tokens presence_penalty
    response_format seed stop temperature tool_choice tools top_p"""
"""All that the gateway passed on when calls were stored without details."""

log = logging.getLogger("dgm")


def replay_details(question: Question, answer: Answer) -> Json:
    """What a call must keep to be replayed. Of errors, only a refusal shapes the run."""
    if answer.fault not in (None, *REFUSALS):
        return {}
    body = {"body": answer.body} if question.is_relayed and answer.body else {}
    return {"question": _key(question.as_asked), **body}


class Replay:
    """The same request gets the same replies, in their order. The last one then stands."""

    protocol = CHAT

    def __init__(self, run: Path) -> None:
        self._run, self._lock, self._has_warned = run, Lock(), False
        self._calls: defaultdict[object, list[Call]] = defaultdict(list)
        with closing(open_ledger(find_run(run))) as ledger:
            self._stopped_by = ledger.note("stopped_by")
            for call in ledger.calls():
                if "question" in call.details:
                    self._add(call.details["question"], call)
                elif not call.details and (old := _with_details(call)):
                    self._add(_old_key(call.request), old)
                    self._add(_place(call.attempt, call.purpose, call.request), old)

    def answer(self, caller: Caller, question: Question) -> Answer:
        """It spends what the stored call spent, so it stops where that run's cap stopped it."""
        stored = self._find(caller, question)
        call = replace(stored, attempt=caller.attempt, purpose=caller.purpose, seconds=0.0)
        call = replace(call, request=call.request or question.as_asked)
        details = call.details
        fault = Fault(details["fault"]) if "fault" in details else None
        body, code = details.get("body", {}), details.get("code")
        answer = Answer(details["status"], call.reply, body, None, fault, call.error, code)
        with caller.meter.reserve(call):
            caller.tried(call, answer)
        if fault:
            raise Refused(call.model, answer)
        return answer

    def _add(self, key: object, call: Call) -> None:
        """A request that was invalid, and later answered, met a set-up that was then mended."""
        kept = [c for c in self._calls[key] if c.details.get("fault") != Fault.INVALID]
        self._calls[key] = [*kept, replace(call, request={})]

    def _find(self, caller: Caller, question: Question) -> Call:
        asked = question.as_asked
        with self._lock:
            calls = self._calls.get(_key(asked)) or self._calls.get(_old_key(asked))
            if not (calls or question.is_relayed):
                calls = self._calls.get(_place(caller.attempt, caller.purpose, asked))
                if calls and not self._has_warned:
                    self._has_warned = True
                    log.warning(
                        "%s was made by an older dgm, with other prompts. "
                        "Its replies are matched by their attempts instead.",
                        self._run,
                    )
            if calls:
                return calls.pop(0) if len(calls) > 1 else calls[0]
        if self._stopped_by in (Stop.COST, Stop.TOKENS) and caller.meter.is_capped:
            raise OverBudget(Stop(self._stopped_by), "the replayed run stopped here")
        raise RunError(
            f"{self._run} holds no reply to this prompt. A replay needs the same problem and "
            "settings, and a run that had one worker or a window."
        )


def _with_details(call: Call) -> Call | None:
    """A call from before there were details has its status only in the text of its error."""
    if call.error:
        failed = re.match(r"HTTP (\d+)", call.error)
        fault = fault_of(int(failed[1]), call.error) if failed else None
        if not failed or fault not in REFUSALS or int(failed[1]) in (404, 405, 429, 501):
            return None
        return replace(call, details={"status": int(failed[1]), "fault": fault})
    return replace(call, details={"status": 200})


def _key(request: Mapping[str, Any]) -> str:
    """A prompt tells of times, and of the budget, which differs if the run was extended."""
    text = _HOW_IT_RAN.sub("", json.dumps(request, sort_keys=True))
    return digest(_BUDGET.sub(r"\1", text).encode())


def _old_key(request: Mapping[str, Any]) -> tuple[str, str]:
    return "old", _key({name: request.get(name) for name in _OLD_FIELDS.split()})


def _place(attempt: int, purpose: str, request: Mapping[str, Any]) -> tuple[object, ...]:
    return attempt, purpose, request.get("model"), len(request.get("messages", ()))
