import pytest
from typer.testing import CliRunner

from dgm.cli import app
from tests.models.scripted import ScriptedServer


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
    """A scripted model on loopback, with the `flags` that name it."""
    with ScriptedServer() as server:
        server.flags = ["--model", "mock", "--base-url", server.url]
        yield server
        server.shutdown()
