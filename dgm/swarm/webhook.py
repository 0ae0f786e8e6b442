"""The web server of `dgm serve`. It only queues, so it answers at once however busy the run is."""

from __future__ import annotations

import hmac
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ipaddress import ip_address
from threading import Thread

import flask
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError
from waitress.server import create_server

from dgm.errors import InputError
from dgm.swarm.github import GitHub
from dgm.swarm.journal import MAX_WAITING, Journal
from dgm.swarm.pull_requests import PullRequest, PullRequests
from dgm.swarm.start import Swarm

MAX_BODY = 5 << 20
LOOK_EVERY = 300.0
"""Seconds between listings of the open pull requests, since GitHub sends no delivery twice."""
ACTIONS = ("opened", "synchronize", "reopened", "ready_for_review")

log = logging.getLogger("dgm")


class _Repository(BaseModel):
    full_name: str


class _Delivery(BaseModel):
    action: str
    pull_request: PullRequest
    repository: _Repository | None = None


def serve(swarm: Swarm, host: str, port: int, accept_changes: bool) -> None:
    secret = os.fsencode(os.environ.get("WEBHOOK_SECRET", ""))
    with closing(_listen(host, port, bool(secret))) as listener:
        github = GitHub.from_environment(swarm.origin())

        @contextmanager
        def receiving(journal: Journal) -> Iterator[PullRequests]:
            channel = PullRequests(github, journal, swarm.clone.layout, swarm.problem.settings)
            server = create_server(
                application(channel, secret), sockets=[listener], max_request_body_size=MAX_BODY
            )
            Thread(target=server.run, name="dgm-webhook", daemon=True).start()
            name = f"[{host}]" if ":" in host else host
            log.info("Listening on http://%s:%d/webhook", name, listener.getsockname()[1])
            try:
                yield channel
            finally:
                server.close()

        swarm.judge(receiving, LOOK_EVERY, accept_changes)


def application(channel: PullRequests, secret: bytes) -> flask.Flask:
    app, journal = flask.Flask(__name__, static_folder=None), channel.journal
    app.config["MAX_CONTENT_LENGTH"] = app.config["MAX_FORM_MEMORY_SIZE"] = MAX_BODY

    @app.get("/health")
    def health() -> ResponseReturnValue:
        return {"status": "ok", "queue_length": journal.waiting()}

    @app.post("/webhook")
    def webhook() -> ResponseReturnValue:
        request = flask.request
        body, signature = request.get_data(), request.headers.get("X-Hub-Signature-256", "")
        if secret and not is_signed(body, signature, secret):
            return {"error": "X-Hub-Signature-256 does not match WEBHOOK_SECRET"}, 401
        if request.headers.get("X-GitHub-Event") != "pull_request":
            return {"status": "ignored"}
        try:
            delivery = _Delivery.model_validate_json(request.form.get("payload", body))
        except ValidationError:
            return {"error": "the body is not a pull_request event"}, 400
        ours = channel.github.repository
        named = delivery.repository.full_name if delivery.repository else ours
        head = delivery.pull_request.offer(channel.layout)
        if not head or delivery.action not in ACTIONS or named.lower() != ours.lower():
            return {"status": "ignored"}
        # A repeat is known by its signed content. The header with the delivery's id is not signed.
        if journal.add([head]):
            return {"status": "queued"}, 202
        if journal.waiting() >= MAX_WAITING:
            return {"error": "the queue is full; open requests are picked up later"}, 503
        return {"status": "duplicate"}

    return app


def is_signed(body: bytes, signature: str, secret: bytes) -> bool:
    expected = f"sha256={hmac.new(secret, body, 'sha256').hexdigest()}"
    return hmac.compare_digest(expected.encode(), signature.encode())


def _listen(host: str, port: int, has_secret: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_secret or ip_address(address[0]).is_loopback):
            raise InputError(
                f"anyone who can reach {host} could send deliveries. "
                "Set WEBHOOK_SECRET, and give the webhook the same secret."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
