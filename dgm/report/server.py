"""Serves a report on loopback, read afresh for each request."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock
from typing import Any

from dgm.errors import InputError

Site = Callable[[str], str | None]
"""The text at a path, or None."""

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any port, for the sake of tunnels. Another name is a web page that has rebound its own to us."""


class Server(ThreadingHTTPServer):
    def __init__(self, site: Site, port: int) -> None:
        self.site, self.reading = site, Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            fix = "Choose another with --port, or leave that out."
            raise InputError(f"cannot listen on port {port}: {error.strerror}. {fix}") from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # The reader has closed the tab.
            super().handle()

    def do_GET(self) -> None:
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self.server.url}")
            return
        path = self.path.partition("?")[0]
        with self.server.reading:
            text = self.server.site(path)
        if text is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        body = text.encode(errors="backslashreplace")
        self.send_response(HTTPStatus.OK)
        self.send_header(
            "Content-Type", f"text/{'html' if path == '/' else 'plain'}; charset=utf-8"
        )
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The page asks for news every second, which would fill the terminal."""
