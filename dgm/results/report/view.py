"""What `dgm view` serves. The page fetches itself anew when `/version` changes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import flask

from dgm.results.ablation.result import stored_ablation
from dgm.results.history import History
from dgm.results.report import details, pages, trials
from dgm.results.scene import Scene
from dgm.results.status import status_of
from dgm.serving import listen, serving

Site = Callable[[str], str | None]
"""The text at a path, or None."""

_NUMBER = re.compile(r"\d{1,9}")
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any port, for the sake of tunnels. Another name is a web page that has rebound its own to us."""
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def run_site(history: History, path: str) -> str | None:
    if path == "/":
        return "".join(pages.run_page(history, served=True))
    if path == "/version":
        return _version(history)
    if not history.refresh().lineage.records:
        return None
    with history.ledger.snapshot():
        return _part(history.refresh(), path)


def _version(history: History) -> str:
    """It changes with anything that the page shows."""
    status, ablation = status_of(history), stored_ablation(history)
    known = [status, history.ledger.trial_counts(), ablation and ablation.to_json()]
    return hashlib.sha256(ascii(known).encode()).hexdigest()


def _part(history: History, path: str) -> str | None:
    from dgm.results.report import pictures

    match path.split("/")[1:]:
        case ["batch", number] if _NUMBER.fullmatch(number):
            return pages.packed(details.batch(history, int(number)))
        case ["traces", number] if _NUMBER.fullmatch(number):
            return pages.packed(trials.traces(history, int(number), trials.trace_limit(history)))
        case ["diff", first, second] if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
            return pages.packed(details.diff_between(history, int(first), int(second)))
        case ["cells"]:
            return pages.packed(trials.cells(Scene(history)))
        case ["plot", kind] if kind in pictures.DESCRIPTIONS:
            scene = Scene(history)  # The run may have moved on, and have no such plot any more.
            return pictures.picture(scene, kind) if pictures.has_picture(scene, kind) else ""
    return None


@contextmanager
def viewing(site: Site, port: int) -> Iterator[str]:
    """Serve a site on loopback, to one request at a time, and give its address."""
    app, listener = flask.Flask(__name__, static_folder=None), listen("127.0.0.1", port)
    url = "http://{}:{}/".format(*listener.getsockname())

    @app.before_request
    def answer() -> flask.Response:
        if not _OWN_HOST.fullmatch(flask.request.headers.get("Host", "")):
            flask.abort(403, f"Open {url}")
        if (text := site(path := flask.request.path)) is None:
            flask.abort(404)
        kind = "text/html" if path.endswith("/") else "text/plain"
        return flask.Response(text.encode(errors="backslashreplace"), 200, _HEADERS, kind)

    with serving(app, listener, threads=1):
        yield url
