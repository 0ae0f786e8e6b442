"""How the settings of today differ from those with which a run or a comparison began."""

from __future__ import annotations

from collections.abc import Mapping

from dgm.settings.mutators import GatewaySettings

RAISED = {
    "gateway.calls": (100, GatewaySettings().calls),
    "gateway.tokens": (1_000_000, GatewaySettings().tokens),
}
"""Defaults, as they were and as they are. Work that began with the one goes on with the other."""


def differences(before: Mapping[str, object], now: Mapping[str, object]) -> dict[str, str]:
    """A sentence for each changed setting, by its dotted name. A new setting is no change."""
    return {
        name: f"{name} was {before[name]!r} and is now {value!r}"
        for name, value in now.items()
        if value != before.get(name, value) and (before[name], value) != RAISED.get(name)
    }
