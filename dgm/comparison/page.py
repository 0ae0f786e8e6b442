"""A comparison as a web page."""

import base64
import io
from collections.abc import Iterator

from dgm.comparison.result import Comparison
from dgm.results.plots.files import render
from dgm.results.report.pages import page, script
from dgm.text import one_line


def comparison_page(comparison: Comparison, *, served: bool = False) -> Iterator[str]:
    picture = io.BytesIO()
    render(comparison.plot, picture, "svg")
    yield from page(
        "comparison.html",
        [script([], served)],
        served,
        name=one_line(comparison.to_json()["name"], 100),
        findings=comparison._repr_html_(),
        picture=base64.b64encode(picture.getvalue()).decode(),
        runs=comparison.runs().to_html(
            index=False, border=0, na_rep="", float_format="{:.6g}".format
        ),
    )


def comparison_site(opened: Comparison, path: str) -> str | None:
    comparison = opened.open(opened.path) if opened.path else opened
    if path == "/":
        return "".join(comparison_page(comparison, served=True))
    return comparison.runs()["state"].to_json() if path == "/version" else None
