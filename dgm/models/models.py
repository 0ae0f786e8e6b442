"""The models of a run, made as they are needed, under one meter."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from dgm.errors import InputError
from dgm.models.backoff import Backoff
from dgm.models.embedding import LOCAL, Encoder, Local, Served
from dgm.models.meter import Amount, Meter
from dgm.models.model import Model, Source
from dgm.models.prices import Pricing
from dgm.models.providers import address_of, provider_named
from dgm.models.replay import Replay
from dgm.settings.mutators import Endpoint
from dgm.settings.presets import tool_of
from dgm.settings.schema import Settings
from viability.scratch import Scratch

if TYPE_CHECKING:
    from dgm.models.gateway import Gateway

_ASKS_A_MODEL = re.compile(
    rb"(?:OPENAI|ANTHROPIC)_BASE_URL|"
    rb"^\s*(?:import|from) .*\b(?:openai|anthropic|litellm|dgm_model)\b",
    re.MULTILINE,
)
_granted: ContextVar[Meter | None] = ContextVar("granted", default=None)

log = logging.getLogger("dgm")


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
        is_local = str(chosen.model).lower() == LOCAL and not chosen.base_url
        # The mutator's parameters, such as a temperature, mean nothing to this model.
        return (
            Local()
            if is_local
            else Served(self.get(chosen.model_copy(update={"params": chosen.params or {}})))
        )

    def expect_auxiliary(self) -> bool:
        """Whether the gateway, the critic or a judge, on another machine, will spend money."""
        settings = self._settings
        is_needed = bool(self._roles() or settings.gate.critic or settings.suite.match == "judge")
        self._used += [self._complete(settings.gateway)] * is_needed
        self._used += filter(None, [self._embedder()] * is_needed)
        return is_needed or self._has_tool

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
        from dgm.models.gateway import Gateway

        model, other = self.auxiliary("this problem"), self._embedder()
        embedder = self._model(other) if other else model
        gateway = Gateway(model, embedder, self._settings.gateway, roles)
        with gateway.serving(scratch.make(), self._settings.search.workers):
            yield gateway

    def check_budget(self, trials_may_cost: bool) -> None:
        """Once all are made: refuse a cap that could not be kept, and say what the run may cost."""
        stop = self._settings.stop
        if (stop.tokens or (stop.cost and not trials_may_cost)) and not (
            self._used or self._has_tool
        ):
            name = "stop.cost" if stop.cost else "stop.tokens"
            raise InputError(f"{name} counts dgm's own calls to models, and this run makes none")
        if not (self._used or self._has_tool) or self._settings.mutator.replay:
            return
        prices = [(str(e.model), Pricing(address_of(e), e.price, _params(e))) for e in self._used]
        unpriced = [name for name, pricing in prices if not pricing.is_known]
        if stop.cost and unpriced:
            raise InputError(
                f"stop.cost needs the price of {unpriced[0]} for a million tokens; "
                "add `price: {input: 3, output: 15}` beside `model`, or use stop.tokens"
            )
        if self._has_tool and (stop.cost or stop.tokens):
            log.warning(
                "A coding tool's attempts count when they end, so the last may pass the cap."
            )
        elif stop.cost:
            log.info("Calls to models will cost at most %g in all (stop.cost).", stop.cost)
        elif tokens := stop.tokens:
            ways = [(tokens, 0), (0, tokens)]
            most = max(p.most(*way, True, True) or 0 for _, p in prices for way in ways)
            cost = "" if unpriced else f", which cost at most {most:.4g}"
            log.info("Calls to models will use at most %d tokens in all%s.", tokens, cost)
        else:
            is_paid = len(unpriced) < len(prices) or any(address_of(e).provider for e in self._used)
            log.log(
                logging.WARNING if is_paid or self._has_tool else logging.INFO,
                "Spending on models has no cap. To set one, pass --cost or --tokens.",
            )

    @property
    def _has_tool(self) -> bool:
        mutator = self._settings.mutator
        return any(m.preset or tool_of(m.command or "") for m in mutator.mix or [mutator])

    @property
    def _has_auxiliary(self) -> bool:
        return bool(self._settings.gateway.model or self._settings.mutator.model)

    def _model(self, endpoint: Endpoint) -> Model:
        self._used.append(endpoint)
        name, source = str(endpoint.model), self._source(endpoint)
        return Model(name, _params(endpoint), source, self.current_meter)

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
        from dgm.models.live import Live  # Its HTTP library is slow to import.
        from dgm.models.server import Server

        address, cancel = address_of(endpoint), self._cancel
        backoff = self._backoffs.setdefault(
            (address.url, address.model, address.keys), Backoff(str(endpoint.model), cancel)
        )
        server = Server(address, endpoint.request_timeout, cancel)
        return Live(endpoint, _params(endpoint), address, server, backoff)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(Path(str(self._settings.mutator.replay)))


def _within(chosen: Endpoint, outer: Endpoint) -> Endpoint:
    """A model whose name leads to another provider does not get the outer one's key."""
    names = [name for name in (chosen.model, outer.model) if name]
    if not outer.base_url and len({provider_named(name)[0] for name in names}) > 1:
        outer = outer.model_copy(update={"api_key_env": None, "api": None})
    return chosen.within(outer)


def _params(endpoint: Endpoint) -> dict[str, Any]:
    return {name: value for name, value in (endpoint.params or {}).items() if value is not None}
