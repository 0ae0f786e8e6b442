"""The strategies that have a short name."""

from collections.abc import Callable

from archive.search import Strategy
from archive.strategies.controls import Best, KeepBest
from archive.strategies.stepping_stones import KeepNovel, StallAware

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "archive": lambda: Strategy(StallAware(), KeepNovel()),
    "greedy": lambda: Strategy(Best(), KeepBest()),
}
