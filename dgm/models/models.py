"""The models of a run, made as they are needed, under one meter."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from dgm.errors import InputError
from dgm.models.caps import check_caps, has_tool
from dgm.models.client.backoff import Backoff
from dgm.models.embedding import LOCAL, Encoder, Local, Served
from dgm.models.meter import Amount, Meter
from dgm.models.model import Model, Source
from dgm.models.providers import address_of, params_of, provider_named
from dgm.models.replay import Replay
from dgm.settings.mutators import Endpoint
from dgm.settings.schema import Settings
from viability.scratch import Scratch

if TYPE_CHECKING:
    from dgm.models.gateway.gateway import Gateway

_ASKS_A_MODEL = re.compile(
    rb"(?:OPENAI|ANTHROPIC)_BASE_URL|"
    rb"^\s*(?:import|from) .*\b(?:openai|anthropic|litellm|dgm_model)\b",
    re.MULTILINE,
)
_granted: ContextVar[Meter | None] = ContextVar("granted", default=None)


class Models:
    def __init__(self, settings: Settings, scorer: Mapping[str, Path], cancel: Event) -> None:
        self._settings, self._scorer, self._cancel = settings, scorer, cancel
        self._used: list[Endpoint] = []
        self._backoffs: dict[tuple[object, ...], Backoff] = {}
        self.meter = Meter(Amount.allowed_by(settings.stop), cancel)

    def get(self, chosen: Endpoint) -> Model:
        return self._model(self._complete(chosen))

    def current_meter(self) -> Meter:
        """The run's, or on a worker that of this thread's job."""
        return _granted.get() or self.meter

    def auxiliary(self, user: str) -> Model:
        """The model for what is not the mutator."""
        if not self._has_auxiliary:
            raise InputError(
                f"{user} needs a model; pass --model NAME and, if need be, --base-url URL"
            )
        return self.get(self._settings.gateway)

    def encoder(self) -> Encoder | None:
        """For `search.embeddings`."""
        if not (chosen := self._settings.search.embeddings):
            return None
        if str(chosen.model).lower() == LOCAL and not chosen.base_url:
            return Local()
        # The mutator's parameters, such as a temperature, mean nothing to this model.
        return Served(self.get(chosen.model_copy(update={"params": chosen.params or {}})))

    def expect_auxiliary(self) -> bool:
        """Whether the gateway, the critic or a judge, on another machine, will spend money."""
        settings = self._settings
        is_needed = bool(self._roles() or settings.gate.critic or settings.suite.match == "judge")
        if is_needed:
            self._used += filter(None, [self._complete(settings.gateway), self._embedder()])
        return is_needed or has_tool(settings.mutator)

    @contextmanager
    def granted(self, grant: Amount) -> Iterator[Meter]:
        """On a worker, the calls of the job in this thread count against its grant alone."""
        previous = _granted.set(meter := Meter(grant, self._cancel))
        try:
            yield meter
        finally:
            _granted.reset(previous)

    @contextmanager
    def gateway(self, scratch: Scratch) -> Iterator[Gateway | None]:
        """A running gateway, if any sandboxed code is to reach a model."""
        if not (roles := self._roles()):
            yield None
            return
        from dgm.models.gateway.gateway import Gateway

        model, other = self.auxiliary("this problem"), self._embedder()
        embedder = self._model(other) if other else model
        gateway = Gateway(model, embedder, self._settings.gateway, roles)
        with gateway.serving(scratch.make(), self._settings.search.workers):
            yield gateway

    def check_budget(self, trials_may_cost: bool) -> None:
        """Call it once all are made."""
        check_caps(self._settings, self._used, trials_may_cost)

    @property
    def _has_auxiliary(self) -> bool:
        return bool(self._settings.gateway.model or self._settings.mutator.model)

    def _model(self, endpoint: Endpoint) -> Model:
        self._used.append(endpoint)
        name, source = str(endpoint.model), self._source(endpoint)
        return Model(name, params_of(endpoint), source, self.current_meter)

    def _complete(self, chosen: Endpoint) -> Endpoint:
        return _within(chosen, self._settings.mutator)

    def _embedder(self) -> Endpoint | None:
        gateway = self._settings.gateway
        return gateway.embeddings and _within(gateway.embeddings, self._complete(gateway))

    def _roles(self) -> frozenset[str]:
        settings = self._settings
        if settings.gateway.open_to is not None:
            return frozenset(settings.gateway.open_to)
        if not self._has_auxiliary:
            return frozenset()
        wanted = {
            "improver": settings.mutator.self_,
            "variant": settings.suite.agent,
            "scorer": self._scorer_asks(),
        }
        return frozenset(filter(wanted.get, wanted))

    def _scorer_asks(self) -> bool:
        sources = self._scorer.values()
        files = [
            file for path in sources for file in (path.glob("*.py") if path.is_dir() else [path])
        ]
        return any(_ASKS_A_MODEL.search(file.read_bytes()) for file in files)

    def _source(self, endpoint: Endpoint) -> Source:
        if self._settings.mutator.replay:
            return self._replay
        from dgm.models.client.client import Client  # Its HTTP library is slow to import.

        address, fresh = address_of(endpoint), Backoff(str(endpoint.model), self._cancel)
        backoff = self._backoffs.setdefault((address.url, address.model, address.keys), fresh)
        return Client(endpoint, backoff, self._cancel)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(Path(str(self._settings.mutator.replay)))


def _within(chosen: Endpoint, outer: Endpoint) -> Endpoint:
    """A model whose name leads to another provider does not get the outer one's key."""
    names = [name for name in (chosen.model, outer.model) if name]
    if not outer.base_url and len({provider_named(name)[0] for name in names}) > 1:
        outer = outer.model_copy(update={"api_key_env": None, "api": None})
    return chosen.within(outer)
