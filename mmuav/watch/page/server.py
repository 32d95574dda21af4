"""The page's socket and threads."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from waitress.server import create_server

from mmuav.errors import UserError
from mmuav.watch.site import Site

USUAL_PORT = 8642


def listening_socket(site: Site) -> socket.socket:
    """With no `port`, a second instance takes a free one."""
    family = socket.AF_INET6 if ":" in site.listen else socket.AF_INET
    port = USUAL_PORT if site.port is None else site.port
    try:
        return socket.create_server((site.listen, port), family=family)
    except OSError as error:
        if site.port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((site.listen, 0), family=family)
        raise UserError(f"The page cannot listen on {site.listen}, port {port}: {error.strerror}") from error


@contextmanager
def serving(app: Any, listener: socket.socket) -> Iterator[str]:
    """Yields the page's address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
    channels: dict = {}
    server: Any = create_server(app, channels, sockets=[listener], max_request_body_size=1 << 20)
    thread = threading.Thread(target=server.run, name="page", daemon=True)
    thread.start()
    host, port = listener.getsockname()[:2]
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
    finally:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(channels))  # in the thread that polls them
        thread.join(1)
