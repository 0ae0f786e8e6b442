"""The plots that the page shows, which are those of `dgm plot` at a size that fits a phone."""

from __future__ import annotations

import base64
import io
import warnings
from functools import partial

from matplotlib import rc_context

from dgm.results.plots.files import Drawing, render
from dgm.results.plots.kinds import plot
from dgm.results.scene import Scene

_SIZE = (5.0, 3.5)
DESCRIPTIONS = {
    "gain": "The winner's gain over the seed in each pair, and the mean",
    "scores": "The best scores and the seed's, with their intervals",
    "learned": "The tasks that each step to the winner solved and broke",
    "cost": "The best score against cost",
    "tokens": "The best score against tokens",
    "trials": "The best score against trials",
    "time": "The best score against time",
    "spending": "What each purpose used",
    "steps": "The scores on the winner's path, with its dips",
    "ablation": "What each of the winner's edits adds",
}


def picture(scene: Scene, kind: str) -> str:
    return image_address(partial(plot, scene, kind), _SIZE)


def image_address(draw: Drawing, size: tuple[float, float]) -> str:
    """It holds the whole picture. An SVG that is shown as an image can run no script."""
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text.
        render(draw, file, "svg", size=size)
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
