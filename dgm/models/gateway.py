"""Lets sandboxed code, which has no network and no key, call the run's model."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

from dgm.errors import RunError
from dgm.models.answers import Answer
from dgm.models.http import Rejection, application, listening
from dgm.models.meter import OverBudget
from dgm.models.model import Model, Refused
from dgm.settings.mutators import GatewaySettings
from viability.faults import Cancelled
from viability.sandbox import Service

LIBRARY = ".dgm-library"
PASSED_ON = (
    "messages",
    "frequency_penalty",
    "max_completion_tokens",
    "max_tokens",
    "presence_penalty",
    "response_format",
    "seed",
    "stop",
    "temperature",
    "tool_choice",
    "tools",
    "top_p",
)
"""Other fields could multiply the bill, or have the provider use the web for the caller."""


@dataclass
class _Allowance:
    """One job's allowance. `fault` is what went wrong that the caller is not to blame for."""

    attempt: int
    purpose: str
    calls: int = 0
    tokens: int = 0
    fault: Exception | None = None
    turn: Lock = field(default_factory=Lock)


class Gateway:
    """It speaks OpenAI's chat API. An allowance's token stands in for the key."""

    mounts: Mapping[str, Path] = {LIBRARY: Path(__file__).with_name("box")}
    service: Service

    def __init__(self, model: Model, settings: GatewaySettings, roles: frozenset[str]) -> None:
        self._model, self._settings, self._roles = model, settings, roles
        self._allowances: dict[str, _Allowance] = {}

    @contextmanager
    def serving(self, folder: Path, jobs: int) -> Iterator[None]:
        app = application(self._model.name, self._allowances.__contains__, self._complete)
        with listening(app, folder, threads=min(512, 32 + 8 * jobs)) as service:
            self.service = service
            yield

    def admits(self, roles: Collection[str]) -> bool:
        return not self._roles.isdisjoint(roles)

    def variables(self, token: str) -> dict[str, str]:
        return {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.service.port}/v1",
            "OPENAI_API_KEY": token,
            "DGM_MODEL": self._model.name,
        }

    @contextmanager
    def allowance(self, attempt: int, purpose: str) -> Iterator[str]:
        """A token for one job. An outage is raised at its end, whatever the job made of it."""
        token = secrets.token_hex(16)
        allowance = self._allowances[token] = _Allowance(attempt, purpose)
        try:
            yield token
        finally:
            del self._allowances[token]
            with allowance.turn:  # A call that outlasted its caller must still be counted.
                fault = allowance.fault
        if fault:
            raise fault

    def _complete(self, token: str, request: Mapping[str, Any]) -> Answer:
        fields, limits = _checked(request), self._settings
        allowance = self._allowances.get(token) or _Allowance(0, "")
        with allowance.turn:
            if token not in self._allowances or allowance.fault:
                raise Rejection(403, "the model is not available")
            if allowance.calls >= limits.calls:
                raise Rejection(403, f"the {limits.calls} calls are used up (gateway.calls)")
            if allowance.tokens >= limits.tokens:
                raise Rejection(403, f"the {limits.tokens} tokens are used up (gateway.tokens)")
            allowance.calls += 1
            try:
                answer = self._model.ask(allowance.attempt, allowance.purpose, fields)
            except Refused as refusal:
                raise Rejection(refusal.status, str(refusal)) from None
            except (RunError, OverBudget, Cancelled) as fault:
                allowance.fault = fault
                raise Rejection(403, "the model is not available") from None
            allowance.tokens += answer.input_tokens + answer.output_tokens
        return answer


def _checked(request: Mapping[str, Any]) -> dict[str, Any]:
    if request.get("stream"):
        raise Rejection(400, "the gateway does not stream")
    messages, tools = request.get("messages"), request.get("tools") or []
    if not (messages and _all_dicts(messages)):
        raise Rejection(400, "messages must be a list of objects")
    if not _all_dicts(tools) or any(tool.get("type") != "function" for tool in tools):
        raise Rejection(400, "only tools of the type function are passed on")
    for content in (message.get("content") for message in messages):
        is_text = _all_dicts(content) and all(part.get("type") == "text" for part in content)
        if not (is_text or isinstance(content, str | None)):
            raise Rejection(400, "only text is passed on")
    return {name: request[name] for name in PASSED_ON if request.get(name) is not None}


def _all_dicts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
