"""Gets an answer from a server: within the caps, through outages, and on the record."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dgm.engine.stops import Stop
from dgm.models.answers import Answer, Fault, Json
from dgm.models.asking import REFUSALS, BrokeOff, Caller, Question, Refused, Unusable
from dgm.models.backoff import Backoff, Tries
from dgm.models.billing import Billing
from dgm.models.dialect import Dialect, Draft
from dgm.models.meter import Amount, OverBudget
from dgm.models.prices import Pricing
from dgm.models.protocols.base import Conversation
from dgm.models.providers import Address
from dgm.models.replay import replay_details
from dgm.models.server import Request, Server
from dgm.settings.mutators import Endpoint
from viability.faults import Cancelled

_CHECK = [{"role": "user", "content": "Reply with OK."}]


class _Try(NamedTuple):
    answer: Answer
    amended: Draft | None


class Live:
    def __init__(
        self,
        endpoint: Endpoint,
        params: Mapping[str, Any],
        address: Address,
        server: Server,
        backoff: Backoff,
    ) -> None:
        self.protocol, self.pricing = address.protocol, Pricing(address, endpoint.price, params)
        self._name, self._retries = str(endpoint.model), endpoint.retries
        self._server, self._backoff = server, backoff
        self._dialect, self._billing = Dialect(address, params), Billing(self._name, self.pricing)
        self._has_answered = False

    def answer(self, caller: Caller, question: Question) -> Answer:
        tries = Tries(self._retries)
        while True:
            with caller.held():
                self._backoff.wait_turn(tries)
            answer = self._send(caller, question, tries)
            if answer.fault is None:
                return answer
            if answer.fault is Fault.LASTING or self._is_set_up_wrongly(caller, question, answer):
                raise Unusable(f"{self._name} cannot be used: {answer.error}")
            if answer.fault in REFUSALS:
                raise Refused(self._name, answer)
            self._backoff.failed(tries, answer)
            if caller.has_heard:
                raise BrokeOff(f"{self._name}: {answer.error}")

    def _is_set_up_wrongly(self, caller: Caller, question: Question, refusal: Answer) -> bool:
        """A sandbox is not blamed for a refusal that the plainest request gets too."""
        if refusal.fault is Fault.NOT_FOUND and question.protocol is self.protocol:
            return True
        is_unclear = refusal.fault in (Fault.INVALID, Fault.NOT_FOUND) and not self._has_answered
        if not (is_unclear and question.is_relayed and isinstance(question.protocol, Conversation)):
            return False
        fields = self.protocol.prompt(_CHECK, 0)
        checker = Caller(caller.attempt, "check", caller.meter)
        check = self._send(checker, Question(self.protocol, fields, fields), Tries(0))
        is_lost = check.fault is Fault.NOT_FOUND and refusal.fault is Fault.NOT_FOUND
        return is_lost or check.fault in (Fault.LASTING, Fault.INVALID)

    def _send(self, caller: Caller, question: Question, tries: Tries) -> Answer:
        draft = self._dialect.draft(question, caller.meter.is_capped)
        done = self._try(caller, question, draft, tries)
        while done.amended:
            done = self._try(caller, question, done.amended, tries)
        if done.answer.fault in (None, *REFUSALS):
            self._backoff.got_through(tries)
        self._has_answered |= done.answer.fault is None
        return done.answer

    def _try(self, caller: Caller, question: Question, draft: Draft, tries: Tries) -> _Try:
        meter, most = caller.meter, self._billing.unanswered(caller, draft)

        def hear(event: Json) -> None:
            protocol = question.protocol
            if isinstance(protocol, Conversation) and not protocol.is_preamble(event):
                self._backoff.got_through(tries)
            caller.hear(event)

        with ExitStack() as stack:
            with caller.held():
                shorter = partial(self._billing.shortened, caller, draft)
                reservation = stack.enter_context(meter.reserve(most, shorter))
            if meter.cancel.is_set() or (caller.has_left and not tries.failed):
                reservation.settle()
                raise Cancelled
            pinch = Amount.of([most]).beyond(meter.left) if reservation.most is not most else None
            sent, began = replace(draft, body=dict(reservation.most.request)), time.monotonic()
            answer = self._server.send(Request(question.protocol, sent.body, question.betas), hear)
            amended = None if caller.has_heard else self._dialect.amended(question, sent, answer)
            is_cut_by_cap = answer.cut_off and sent.limit < draft.limit
            call = self._billing.answered(reservation.most, answer, meter.is_capped)
            details = {**call.details, "protocol": question.protocol.name}
            details |= {} if amended or is_cut_by_cap else replay_details(question, answer)
            call = replace(call, seconds=time.monotonic() - began, details=details)
            reservation.settle(call)
        caller.tried(call, answer)
        if is_cut_by_cap:  # No variant is to be judged by a reply that the cap has cut short.
            raise OverBudget(pinch or Stop.COST, self._name)
        return _Try(answer, amended)
