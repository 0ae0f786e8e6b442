import http.client
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import urlsplit

import pytest

import dgm
from dgm.results.report.view import run_site, viewing
from dgm.results.run import history_of
from tests.results.scripted import Script, valley


@pytest.fixture
def serve():
    """Gives the address."""
    with ExitStack() as stack:
        yield lambda run, port=0: stack.enter_context(
            viewing(partial(run_site, history_of(run)), port)
        )


def status_of(url, path, host):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status


def test_the_page_follows_a_run_from_before_its_seed(serve, browser, tmp_path):
    script = Script(tmp_path / "run")
    url = serve(script.run)
    browser.get(url)
    browser.wait_for("#story", "has not been scored")
    script.add((), 1)
    browser.wait_for("#details h2", "Attempt 0 scored 1, the winner")
    script.add(0, 2)
    browser.wait_for("#details h2", "Attempt 1 scored 2, the winner")
    assert "1 → 2" in browser.one(".facts").text
    browser.choose(0)
    script.add(1, 3)
    browser.wait_for("#moment", "After attempt 2")
    assert browser.one("#details h2").text.startswith("Attempt 0 ")
    browser.choose(2)
    assert browser.texts("#details .added")[0] == "+2"
    assert all(request.startswith(url) for request in browser.requests())


def test_only_loopback_is_served_and_only_under_its_own_name(serve):
    server = serve(valley().run)
    assert urlsplit(server).hostname == "127.0.0.1"
    for path in ("/", "/version", "/batch/0"):
        assert status_of(server, path, "localhost:8080") == 200
        for host in ("rebound.example", "localhost.rebound.example:80", ""):
            assert status_of(server, path, host) == 403


def test_no_file_is_served(serve, tmp_path):
    server = serve(valley(tmp_path / "run").run)
    for path in ("/run.sqlite", "/batch/../run.sqlite", "/batch/-1"):
        assert status_of(server, path, "localhost") == 404


def test_a_port_in_use_is_explained(serve):
    run = valley().run
    with pytest.raises(dgm.InputError, match=r"cannot listen on port .* --port"):
        serve(run, urlsplit(serve(run)).port)
