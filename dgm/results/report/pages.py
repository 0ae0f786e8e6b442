"""Fills the templates. A page holds all that it needs, and its policy forbids any other code."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dgm.errors import InputError
from dgm.results import summary
from dgm.results.export.output import write_text
from dgm.results.history import History
from dgm.results.report import details, trials
from dgm.results.report.answers import answers, listing_tables
from dgm.results.report.attempts import overview
from dgm.results.report.parts import Parts, packed
from dgm.results.scales import score_label
from dgm.results.scene import Scene
from dgm.results.status import status_of
from dgm.text import one_line

_TEMPLATES = Environment(
    loader=PackageLoader("dgm.results.report", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_SCRIPTS = [
    f"{name}.js"
    for name in ("store", "marks", "charts", "sections", "details", "grid", "search", "explorer")
]


def write_page(place: Path, pieces: Iterable[str]) -> None:
    if place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so give a name that ends in .html, not {place}")
    write_text(place, pieces)


def notebook_cell(history: History) -> str:
    return _TEMPLATES.get_template("cell.html").render(_summary(history))


def run_page(history: History, *, served: bool = False) -> Iterator[str]:
    """In pieces, so that a long run's page is never in memory.

    A served one leaves out the details, traces, cells and plots, and fetches each when it needs it.
    """
    from dgm.results.plots.kinds import why_not
    from dgm.results.report import pictures

    with history.ledger.snapshot():
        context = _summary(history)
        scene = Scene(history) if history.lineage.records else None
        how = {"batch": details.BATCH, "traceBatch": trials.BATCH, "served": served}
        yield from page(
            "run.html",
            [_asset("d3/d3.min.js"), script(_SCRIPTS if scene else [], served)],
            served,
            **context,
            has_front=bool(history.settings.score.objectives),
            has_grid=scene and not why_not(scene, "grid"),
            listings=listing_tables(history),
            overview=scene and packed({**overview(scene), **how}),
            answers=scene and answers(scene, context["status"]),
            plots={
                kind: (description, "" if served else partial(pictures.picture, scene, kind))
                for kind, description in pictures.DESCRIPTIONS.items()
                if scene and not why_not(scene, kind)
            },
            parts=Parts(scene) if scene and not served else None,
            licence=_asset("d3/LICENSE"),
        )


def _summary(history: History) -> dict[str, Any]:
    status = status_of(history)
    return {
        "name": one_line(status["name"], 100),
        "status": status,
        "score_label": score_label(history.settings.score),
        "facts": list(summary.facts(status)),
        "steering": list(summary.steering_lines(status)),
        "story": summary.story(history, status),
    }


def page(template: str, scripts: list[str], served: bool, **context: Any) -> Iterator[str]:
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * served
    return _TEMPLATES.get_template(template).generate(
        context, scripts=scripts, style=_asset("style.css"), policy=policy
    )


def script(names: list[str], served: bool) -> str:
    return "\n".join(['"use strict";', *map(_asset, ["patch.js", *names, *["follow.js"] * served])])


def _asset(name: str) -> str:
    return files("dgm.results.report").joinpath(f"page/{name}").read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
