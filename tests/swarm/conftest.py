import os

import pytest

from tests.swarm.stand_in import StandIn


@pytest.fixture(autouse=True)
def _plain_git(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@localhost")


@pytest.fixture
def github(monkeypatch):
    server = StandIn()
    monkeypatch.setenv("GITHUB_API_URL", server.address)
    monkeypatch.setenv("GITHUB_REPOSITORY", "lab/problem")
    monkeypatch.setenv("GITHUB_TOKEN", "token")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("WEBHOOK_SECRET", raising=False)
    yield server
    server.shutdown()
    server.server_close()
