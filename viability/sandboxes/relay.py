"""A script for a box with no network: python relay.py SOCKET PORT COMMAND ...

It runs the command, and meanwhile carries connections from a loopback port to a Unix socket.
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from threading import Thread


def carry(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def serve(listener: socket.socket, address: str) -> None:
    while True:
        inner, outer = listener.accept()[0], socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            outer.connect(address)
        Thread(target=carry, args=(inner, outer)).start()
        Thread(target=carry, args=(outer, inner)).start()


if __name__ == "__main__":
    address, port, *argv = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)))
    if not os.fork():
        if not os.fork():  # Twice, so that the command has no child that it did not start.
            os.closerange(0, 3)
            serve(listener, address)
        os._exit(0)
    os.wait()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(argv[0], argv)
