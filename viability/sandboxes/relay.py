"""A script for a box with no network: python relay.py SOCKET PORT COMMAND ...

It runs the command, and meanwhile carries connections from a loopback port to a Unix socket.
It has one thread, since threads count against the box's limit of processes.
"""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
from contextlib import suppress


def serve(listener: socket.socket, address: str) -> None:
    import asyncio  # Here, so that the command need not wait for it.

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 16):
                target.write(data)
                await target.drain()
        with suppress(OSError):
            target.write_eof()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            replies, requests = await asyncio.open_unix_connection(address)
            await asyncio.gather(carry(reader, requests), carry(replies, writer))
            requests.close()
        writer.close()

    async def listen() -> None:
        server = await asyncio.start_server(connect, sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(listen())


if __name__ == "__main__":
    address, port, *argv = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)), backlog=1024)
    if not os.fork():
        if not os.fork():  # Twice, so that the command has no child that it did not start.
            os.closerange(0, 3)
            select.select([listener], [], [])  # Most commands never call.
            serve(listener, address)
        os._exit(0)
    os.wait()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(argv[0], argv)
