"""A model as the rest of dgm asks it: within the budget, with retries, and on the record."""

from __future__ import annotations

import json
import logging
import random
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import Any

import tenacity

from archive.records import Call
from dgm.errors import RunError
from dgm.models.answers import Answer, estimate_tokens
from dgm.models.meter import Meter
from dgm.settings.mutators import Endpoint
from viability.faults import Cancelled

Transport = Callable[[Mapping[str, Any]], Answer]

RETRIES = 5
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
LONGEST_WAIT = 900.0
"""If a server asks for a longer wait, the run stops, to be resumed later."""

_PASSING = (0, 408, 409, 425, 429)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_OF_THE_PROMPT = re.compile(
    r"context.{0,20}(length|window|size)|too.long|exceeds the maximum number of tokens|"
    r"content.(filter|policy)|flagged",
    re.IGNORECASE,
)

log = logging.getLogger("dgm")


class Refused(RunError):
    """The server will not take this request, though it may take others."""

    def __init__(self, model: str, answer: Answer) -> None:
        super().__init__(f"{model} refused the request: {answer.error}")
        self.status = answer.status

    @property
    def for_its_content(self) -> bool:
        """Whether the prompt is to blame, and not a setting that every request has."""
        return self.status == 413 or bool(_OF_THE_PROMPT.search(str(self)))


def is_refusal(answer: Answer) -> bool:
    """OpenRouter answers 403 for a prompt that its moderation flags."""
    error = answer.error or ""
    if answer.status == 403:
        return bool(_OF_THE_PROMPT.search(error))
    return answer.status in (400, 413, 422) and not _OUT_OF_CREDIT.search(error)


class Model:
    def __init__(self, endpoint: Endpoint, send: Transport, meter: Meter, cancel: Event) -> None:
        self.name, self.price = str(endpoint.model), endpoint.price
        self._params = {k: v for k, v in (endpoint.params or {}).items() if v is not None}
        self._retries = RETRIES if endpoint.retries is None else endpoint.retries
        self._send, self._meter, self._cancel = send, meter, cancel

    def ask(self, attempt: int, purpose: str, fields: Mapping[str, Any]) -> Answer:
        """`fields` hold the `messages`. Nothing is added to them but what the user has set.

        Raises Refused, OverBudget, or RunError for an outage or a fault in the set-up.
        """
        text = json.dumps({**fields, **self._params, "model": self.name}, ensure_ascii=False)
        request = json.loads(text.encode(errors="replace"))  # UTF-8 has no lone surrogates.
        return tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda answer: answer.error is not None),
            wait=self._wait,
            sleep=self._sleep,
        )(self._call, attempt, purpose, request)

    def _wait(self, state: tenacity.RetryCallState) -> float:
        answer = state.outcome.result() if state.outcome else Answer(0)
        pause = self._pause(answer, state.attempt_number - 1)
        log.warning("%s: %s. Trying again in %.1f s.", self.name, str(answer.error)[:200], pause)
        return pause

    def _sleep(self, seconds: float) -> None:
        if self._cancel.wait(seconds):
            raise Cancelled

    def _pause(self, answer: Answer, retry: int) -> float:
        """How long to wait after an error, if it is worth another try."""
        may_pass = answer.status in _PASSING or answer.status >= 500
        if is_refusal(answer):
            raise Refused(self.name, answer)
        if not may_pass or _OUT_OF_CREDIT.search(str(answer.error)):
            raise RunError(f"{self.name} cannot be used: {answer.error}")
        if retry >= self._retries:
            raise RunError(f"{self.name} failed {retry + 1} times in a row: {answer.error}")
        if answer.wait is not None and answer.wait > LONGEST_WAIT:
            raise RunError(f"{self.name} asks for a wait of {answer.wait:.0f} s: {answer.error}")
        if answer.wait is not None and answer.wait >= 0:
            return answer.wait
        return min(LONGEST_PAUSE, FIRST_PAUSE * 2.0**retry) * random.uniform(0.75, 1.25)

    def _call(self, attempt: int, purpose: str, request: Mapping[str, Any]) -> Answer:
        with self._meter.admit(self.name) as calls:
            began = time.monotonic()
            answered = self._unless_cancelled(request)
            answer = answered or Answer(0, {}, "the run stopped first", estimate_tokens(request))
            tokens, price = (answer.input_tokens, answer.output_tokens), self.price
            cost = (tokens[0] * price.input + tokens[1] * price.output) / 1e6 if price else None
            exchange = (request, answer.message, answer.error)
            seconds = time.monotonic() - began
            calls.append(Call(attempt, purpose, self.name, *exchange, *tokens, cost, seconds))
        if answered is None:
            raise Cancelled
        return answer

    def _unless_cancelled(self, request: Mapping[str, Any]) -> Answer | None:
        """A request cannot be interrupted, so it goes in a thread that need not be waited for."""
        future: Future[Answer] = Future()

        def send() -> None:
            try:
                future.set_result(self._send(request))
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                future.set_exception(error)

        Thread(target=send, daemon=True).start()
        while not wait([future], timeout=0.05).done:
            if self._cancel.is_set():
                return None
        return future.result()
