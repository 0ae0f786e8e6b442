import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from typer.testing import CliRunner

from dgm.cli import app


@pytest.fixture
def command():
    """The command line in this process, which spares each call the start-up."""

    def invoke(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return invoke


@pytest.fixture
def model():
    """A model on loopback. It gives its `replies` in turn, and keeps the `prompts`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.prompts.append(request["messages"][-1]["content"])
            message = {"role": "assistant", "content": server.replies.pop(0)}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.prompts = [], []
        server.flags = [
            "--model",
            "mock",
            "--base-url",
            f"http://127.0.0.1:{server.server_port}/v1",
        ]
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
