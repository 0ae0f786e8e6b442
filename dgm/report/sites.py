"""What `dgm view` answers at each path. The page fetches itself anew when `/version` changes."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from dgm.analysis.run import Run, history_of
from dgm.report import details, pages
from dgm.report.server import Site

if TYPE_CHECKING:
    from dgm.comparison.result import Comparison


def site_of(subject: Run | Comparison) -> Site:
    return (
        partial(_of_run, subject) if isinstance(subject, Run) else partial(_of_comparison, subject)
    )


def _of_run(run: Run, path: str) -> str | None:
    if path == "/":
        return "".join(pages.run_page(run, served=True))
    if path == "/version":
        status = run.status()
        return repr([status[name] for name in ("state", "attempts", "tokens", "best")])
    if (match := re.fullmatch(r"/batch/(\d{1,9})", path)) and history_of(run).lineage.records:
        return pages.packed(details.batch(history_of(run), int(match[1])))
    return None


def _of_comparison(opened: Comparison, path: str) -> str | None:
    comparison = opened.open(opened.path) if opened.path else opened
    if path == "/":
        return "".join(pages.comparison_page(comparison, served=True))
    return comparison.runs()["state"].to_json() if path == "/version" else None
