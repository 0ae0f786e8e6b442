"""The gateway's HTTP side: OpenAI's chat API, on a Unix socket and on a loopback port."""

from __future__ import annotations

import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import flask
from werkzeug.exceptions import HTTPException

from dgm.models.answers import Answer
from dgm.serving import listen, serving
from viability.sandbox import Service

LIMITS = {"max_request_body_size": 4 << 20, "connection_limit": 512, "channel_timeout": 30}


class Rejection(HTTPException):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.code = status


def application(
    model: str,
    is_token: Callable[[str], bool],
    complete: Callable[[str, Mapping[str, Any]], Answer],
) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)

    @app.before_request
    def authorize() -> None:
        flask.g.token = flask.request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not is_token(flask.g.token):
            raise Rejection(401, "send OPENAI_API_KEY as the bearer token")
        if flask.request.routing_exception:
            raise Rejection(404, "the gateway serves /v1/chat/completions and /v1/models")

    app.get("/v1/models")(lambda: {"object": "list", "data": [{"id": model}]})
    app.errorhandler(Rejection)(lambda e: ({"error": {"message": e.description}}, e.code))

    @app.post("/v1/chat/completions")
    def chat() -> dict[str, Any]:
        body = None
        with suppress(ValueError, RecursionError):
            body = json.loads(flask.request.get_data(), parse_constant=lambda name: None)
        if not isinstance(body, dict):
            raise Rejection(400, "the body must be a JSON object")
        return _completion(model, complete(flask.g.token, body))

    return app


@contextmanager
def listening(app: flask.Flask, folder: Path, threads: int) -> Iterator[Service]:
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        # A socket's address holds about 100 bytes, which the folder's own path may exceed.
        short = f"/proc/self/fd/{descriptor}" if os.path.isdir("/proc/self/fd") else folder
        local = socket.create_server(f"{short}/gateway", family=socket.AF_UNIX)
        (folder / "gateway").chmod(0o666)
        loopback = listen("127.0.0.1", 0)
        for listener in (local, loopback):
            stack.enter_context(serving(app, listener, threads=threads, **LIMITS))
        yield Service(folder / "gateway", loopback.getsockname()[1])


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
