"""The models of a run, made as they are needed, under one meter."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from dgm.errors import InputError
from dgm.models.meter import Amount, Meter
from dgm.models.model import Model, Transport
from dgm.models.replay import Replay
from dgm.settings.mutators import Endpoint
from dgm.settings.schema import Settings
from viability.scratch import Scratch

if TYPE_CHECKING:
    from dgm.models.gateway import Gateway

_ASKS_A_MODEL = re.compile(
    rb"OPENAI_BASE_URL|^\s*(?:import|from) .*\b(?:openai|dgm_model)\b", re.MULTILINE
)


class Models:
    def __init__(self, settings: Settings, scorer: Mapping[str, Path], cancel: Event) -> None:
        self._settings, self._scorer, self._cancel = settings, scorer, cancel
        self._used: list[Endpoint] = []
        self.meter = Meter(Amount.allowed_by(settings.stop), cancel)

    def get(self, chosen: Endpoint) -> Model:
        endpoint = chosen.within(self._settings.mutator)
        if (endpoint.params or {}).get("stream"):
            raise InputError(
                "params.stream: dgm reads whole replies; raise request_timeout instead"
            )
        self._used.append(endpoint)
        return Model(endpoint, self._transport(endpoint), self.meter, self._cancel)

    def auxiliary(self, user: str) -> Model:
        """The model for what is not the mutator."""
        if not self._has_auxiliary:
            raise InputError(
                f"{user} needs a model; pass --model NAME and, if need be, --base-url URL"
            )
        return self.get(self._settings.gateway)

    def expect_auxiliary(self) -> bool:
        """Whether the gateway or the critic, on another machine, will spend from this budget."""
        is_needed = bool(self._roles() or self._settings.gate.critic)
        self._used += [self._settings.gateway.within(self._settings.mutator)] * is_needed
        return is_needed

    @contextmanager
    def gateway(self, scratch: Scratch) -> Iterator[Gateway | None]:
        """A running gateway, if any sandboxed code is to reach a model."""
        if not (roles := self._roles()):
            yield None
            return
        from dgm.models.gateway import Gateway

        gateway = Gateway(self.auxiliary("this problem"), self._settings.gateway, roles)
        with gateway.serving(scratch.make(), self._settings.search.workers):
            yield gateway

    def check_budget(self) -> None:
        """Once all are made: a cap that could never be reached is a mistake."""
        stop = self._settings.stop
        if (stop.cost or stop.tokens) and not self._used:
            name = "stop.cost" if stop.cost else "stop.tokens"
            raise InputError(f"{name} counts dgm's own calls to models, and this run makes none")
        if stop.cost and (unpriced := [used.model for used in self._used if not used.price]):
            raise InputError(
                f"stop.cost needs the price of {unpriced[0]} for a million tokens; "
                "add `price: {input: 3, output: 15}` beside `model`, or use stop.tokens"
            )

    @property
    def _has_auxiliary(self) -> bool:
        return bool(self._settings.gateway.model or self._settings.mutator.model)

    def _roles(self) -> frozenset[str]:
        settings = self._settings
        if settings.gateway.open_to is not None:
            return frozenset(settings.gateway.open_to)
        if not self._has_auxiliary:
            return frozenset()
        wanted = {"improver": settings.mutator.self_, "scorer": self._scorer_asks()}
        return frozenset(filter(wanted.get, wanted))

    def _scorer_asks(self) -> bool:
        sources = self._scorer.values()
        files = [
            file for path in sources for file in (path.glob("*.py") if path.is_dir() else [path])
        ]
        return any(_ASKS_A_MODEL.search(file.read_bytes()) for file in files)

    def _transport(self, endpoint: Endpoint) -> Transport:
        if self._settings.mutator.replay:
            return self._replay
        from dgm.models.server import OpenAIServer  # The SDK is slow to import.

        return OpenAIServer(endpoint)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(Path(str(self._settings.mutator.replay)))
