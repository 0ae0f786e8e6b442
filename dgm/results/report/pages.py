"""Fills the templates. A page holds all that it needs, and its policy forbids any other code."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dgm.errors import InputError
from dgm.results import summary
from dgm.results.export.output import write_text
from dgm.results.history import History
from dgm.results.listings import listings
from dgm.results.report import details
from dgm.results.report.overview import overview
from dgm.results.scales import score_label
from dgm.results.scene import Scene
from dgm.results.status import status_of
from dgm.results.stepping_stones import stepping_stones
from dgm.text import one_line

_TEMPLATES = Environment(
    loader=PackageLoader("dgm.results.report", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(place: Path, pieces: Iterable[str]) -> None:
    if place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so give a name that ends in .html, not {place}")
    write_text(place, pieces)


def notebook_cell(history: History) -> str:
    return _TEMPLATES.get_template("cell.html").render(_summary(history))


def run_page(history: History, *, served: bool = False) -> Iterator[str]:
    """In pieces, so that a long run's page is never in memory. A served one leaves out details."""
    with history.ledger.snapshot():
        context = _summary(history)
        drawn = overview(Scene(history)) if history.lineage.records else None
        starts = range(
            0, len(history.lineage.attempts) if drawn and not served else 0, details.BATCH
        )
        own = ["charts.js", "details.js", "explorer.js"] if drawn else []
        yield from page(
            "run.html",
            [_asset("d3/d3.min.js"), script(own, served)],
            served,
            **context,
            stones=list(stepping_stones(history.lineage)),
            has_front=bool(history.settings.score.objectives),
            listings=listings(history),
            overview=drawn and packed({**drawn, "batch": details.BATCH, "state": context["state"]}),
            batches=(packed(details.batch(history, start // details.BATCH)) for start in starts),
            licence=_asset("d3/LICENSE"),
        )


def packed(data: object) -> str:
    """Compressed JSON in base 64, in which nothing can look like markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _summary(history: History) -> dict[str, Any]:
    status = status_of(history)
    return {
        "name": one_line(status["name"], 100),
        "state": status["state"],
        "score_label": score_label(history.settings.score),
        "facts": list(summary.facts(status)),
        "steering": list(summary.steering_lines(status)),
        "story": summary.story(history.lineage, status),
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
    return "\n".join(['"use strict";', *map(_asset, names + ["follow.js"] * served)])


def _asset(name: str) -> str:
    return files("dgm.results.report").joinpath(f"page/{name}").read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
