"""The gateway's HTTP side: OpenAI's chat API, on a Unix socket and on a loopback port."""

from __future__ import annotations

import json
import os
import socketserver
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from threading import BoundedSemaphore, Thread
from typing import Any

from dgm.models.answers import Answer
from viability.sandbox import Service

MAX_BODY = 4 << 20
MAX_CONNECTIONS = 512


class Rejection(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Threads(socketserver.ThreadingMixIn, socketserver.TCPServer):
    """A caller that floods it with connections gets no more threads than MAX_CONNECTIONS."""

    daemon_threads = True
    request_queue_size = 128
    _slots = BoundedSemaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # The caller has gone.
                super().finish_request(request, client_address)
        finally:
            self._slots.release()


class _OnSocket(_Threads):
    address_family = socketserver.UnixStreamServer.address_family


@contextmanager
def listening(
    folder: Path,
    model: str,
    is_token: Callable[[str], bool],
    complete: Callable[[str, Mapping[str, Any]], Answer],
) -> Iterator[Service]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            self._respond("/v1/models", lambda token: {"object": "list", "data": [{"id": model}]})

        def do_POST(self) -> None:
            self._respond(
                "/v1/chat/completions",
                lambda token: _completion(model, complete(token, self._body())),
            )

        def log_message(self, format: str, *args: Any) -> None:
            """Calls are in the ledger."""

        def _body(self) -> Mapping[str, Any]:
            length = self.headers.get("Content-Length", "")
            if not (length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY):
                raise Rejection(413, f"a request needs a Content-Length of at most {MAX_BODY}")
            with suppress(ValueError, RecursionError):
                body = json.loads(self.rfile.read(int(length)), parse_constant=lambda name: None)
                if isinstance(body, dict):
                    return body
            raise Rejection(400, "the body must be a JSON object")

        def _respond(self, route: str, make: Callable[[str], object]) -> None:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            try:
                if not is_token(token):
                    raise Rejection(401, "send OPENAI_API_KEY as the bearer token")
                if self.path != route:
                    raise Rejection(404, "the gateway serves /v1/chat/completions and /v1/models")
                status, reply = 200, make(token)
            except Rejection as rejection:
                status, reply = rejection.status, {"error": {"message": str(rejection)}}
            data = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        # A socket's address holds about 100 bytes, which the folder's own path may exceed.
        short = f"/proc/self/fd/{descriptor}" if os.path.isdir("/proc/self/fd") else folder
        local = _OnSocket(f"{short}/gateway", Handler)  # type: ignore[arg-type]
        (folder / "gateway").chmod(0o666)
        loopback = _Threads(("127.0.0.1", 0), Handler)
        for server in (local, loopback):
            stack.enter_context(server)
            Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
        yield Service(folder / "gateway", loopback.socket.getsockname()[1])


def _completion(model: str, answer: Answer) -> dict[str, Any]:
    message = {"role": "assistant", **answer.message}
    finish = message.pop("finish_reason", None) or "stop"
    return {
        "id": "gateway",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": answer.input_tokens,
            "completion_tokens": answer.output_tokens,
            "total_tokens": answer.input_tokens + answer.output_tokens,
        },
    }
