"""Fills the templates. A page holds all that it needs, and its policy forbids any other code."""

from __future__ import annotations

import base64
import gzip
import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dgm.analysis import summary
from dgm.analysis.run import Run, history_of
from dgm.analysis.scales import score_label
from dgm.analysis.scene import Scene
from dgm.analysis.stepping_stones import stepping_stones
from dgm.analysis.text import one_line
from dgm.errors import InputError
from dgm.export.output import write_text
from dgm.report import details
from dgm.report.overview import overview

if TYPE_CHECKING:
    from dgm.comparison.result import Comparison

_TEMPLATES = Environment(
    loader=PackageLoader("dgm.report", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(place: Path, page: Iterable[str]) -> None:
    if place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so give a name that ends in .html, not {place}")
    write_text(place, page)


def notebook_cell(run: Run) -> str:
    return _TEMPLATES.get_template("cell.html").render(_summary(run))


def run_page(run: Run, *, served: bool = False) -> Iterator[str]:
    """In pieces, so that a long run's page is never in memory. A served one leaves out details."""
    history = history_of(run)
    with history.ledger.snapshot():
        context = _summary(run)
        drawn = overview(Scene(history)) if history.lineage.records else None
        starts = range(
            0, len(history.lineage.attempts) if drawn and not served else 0, details.BATCH
        )
        own = ["charts.js", "details.js", "explorer.js"] if drawn else []
        yield from _page(
            "run.html",
            [_asset("d3/d3.min.js"), _script(own, served)],
            served,
            **context,
            stones=list(stepping_stones(history.lineage)),
            overview=drawn and packed({**drawn, "batch": details.BATCH, "state": context["state"]}),
            batches=(packed(details.batch(history, start // details.BATCH)) for start in starts),
            licence=_asset("d3/LICENSE"),
        )


def comparison_page(comparison: Comparison, *, served: bool = False) -> Iterator[str]:
    from dgm.plots.files import render

    picture = io.BytesIO()
    render(comparison.plot, picture, "svg")
    yield from _page(
        "comparison.html",
        [_script([], served)],
        served,
        name=one_line(comparison.to_json()["name"], 100),
        findings=comparison._repr_html_(),
        picture=base64.b64encode(picture.getvalue()).decode(),
        runs=comparison.runs().to_html(
            index=False, border=0, na_rep="", float_format="{:.6g}".format
        ),
    )


def packed(data: object) -> str:
    """Compressed JSON in base 64, in which nothing can look like markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _summary(run: Run) -> dict[str, Any]:
    status, history = run.status(), history_of(run)
    return {
        "name": one_line(status["name"], 100),
        "state": status["state"],
        "score_label": score_label(history.settings.score),
        "facts": list(summary.facts(status)),
        "story": summary.story(history.lineage, status["improved"]),
    }


def _page(template: str, scripts: list[str], served: bool, **context: Any) -> Iterator[str]:
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * served
    page = _TEMPLATES.get_template(template)
    return page.generate(context, scripts=scripts, style=_asset("style.css"), policy=policy)


def _script(names: list[str], served: bool) -> str:
    return "\n".join(['"use strict";', *map(_asset, names + ["follow.js"] * served)])


def _asset(name: str) -> str:
    return files("dgm.report").joinpath(f"page/{name}").read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
