import time
from urllib.request import urlopen

from waitress.trigger import trigger

from dgm.serving import listen, serving


def hello(environ, start_response):
    start_response("200 OK", [("Content-Length", "5")])
    return [b"hello"]


def test_a_server_that_is_woken_while_it_is_told_to_stop_ends_cleanly(monkeypatch):
    pull = trigger._physical_pull

    def twice(self):
        pull(self)
        time.sleep(0.1)
        pull(self)

    listener = listen("127.0.0.1", 0)
    with serving(hello, listener):
        with urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}") as reply:
            assert reply.read() == b"hello"
        monkeypatch.setattr(trigger, "_physical_pull", twice)
    assert listener.fileno() == -1
