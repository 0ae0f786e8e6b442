"""Before a run starts: refuses a cap that could not be kept, and says what the run may cost."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from dgm.errors import InputError
from dgm.models.prices import Pricing
from dgm.models.providers import address_of
from dgm.settings.mutators import Endpoint, MutatorSettings
from dgm.settings.presets import tool_of
from dgm.settings.schema import Settings

log = logging.getLogger("dgm")


def has_tool(mutator: MutatorSettings) -> bool:
    """Whether a coding tool, which calls its own model, makes children."""
    return any(m.preset or tool_of(m.command or "") for m in mutator.mix or [mutator])


def check_caps(settings: Settings, used: Sequence[Endpoint], trials_may_cost: bool) -> None:
    stop, uses_tool = settings.stop, has_tool(settings.mutator)
    if not (used or uses_tool):
        if stop.tokens or (stop.cost and not trials_may_cost):
            name = "stop.cost" if stop.cost else "stop.tokens"
            raise InputError(f"{name} counts dgm's own calls to models, and this run makes none")
        return
    if settings.mutator.replay:
        return
    prices = [Pricing(endpoint) for endpoint in used]
    unpriced = [e.model for e, pricing in zip(used, prices, strict=True) if not pricing.is_known]
    if stop.cost and unpriced:
        raise InputError(
            f"stop.cost needs the price of {unpriced[0]} for a million tokens; "
            "add `price: {input: 3, output: 15}` beside `model`, or use stop.tokens"
        )
    if uses_tool and (stop.cost or stop.tokens):
        log.warning("A coding tool's attempts count when they end, so the last may pass the cap.")
    elif stop.cost:
        log.info("Calls to models will cost at most %g in all (stop.cost).", stop.cost)
    elif tokens := stop.tokens:
        ways = [(tokens, 0), (0, tokens)]
        most = max(pricing.most(*way, True, True) or 0 for pricing in prices for way in ways)
        cost = "" if unpriced else f", which cost at most {most:.4g}"
        log.info("Calls to models will use at most %d tokens in all%s.", tokens, cost)
    else:
        is_paid = len(unpriced) < len(used) or any(address_of(e).provider for e in used)
        log.log(
            logging.WARNING if is_paid or uses_tool else logging.INFO,
            "Spending on models has no cap. To set one, pass --cost or --tokens.",
        )
