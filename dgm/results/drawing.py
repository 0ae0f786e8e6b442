"""What the charts of a run, of an ablation and of a comparison have in common."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dgm.results.numbers import readable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
BLUE, VERMILION, GREEN = COLOURS[:3]
INK, GREY, PALE = "#1a1a1a", "#999999", "#c4c4c4"


def new_axes(size: tuple[float, float] = (6.4, 3.8), dpi: int | None = 150) -> Axes:
    """In a figure of pyplot's, which a notebook shows."""
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, dpi=dpi, layout="constrained")[1]


def tick_whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def tick_amounts(axis: Axis, unit: str) -> None:
    """For what was spent, in any unit of a budget."""
    is_whole = unit not in ("cost", "seconds")
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=is_whole))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.0f}" if x >= 1e4 else readable(x)))
