"""An app on a port of this machine."""

import errno
import logging
import os
import socket
import threading
from typing import Any, Self

from flask import Flask
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server

from whatwhere.errors import WhatwhereError

LOOPBACK = "127.0.0.1"
# As many as a browser opens connections, so that a picture being decoded never holds up a key.
THREADS = 6


class Listener:
    """Listens on loopback from the moment it is made. Port 0 takes any that is free."""

    def __init__(self, app: Flask, port: int = 0) -> None:
        try:
            listening = socket.create_server((LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or errno.EINVAL)
            raise WhatwhereError(
                f"Port {port} cannot be used: {reason}. Choose another, or leave --port out."
            ) from error
        self.address = f"http://{LOOPBACK}:{listening.getsockname()[1]}/"
        # A grid asks for more pictures than there are threads, which is no cause for alarm.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._sockets: dict[int, Any] = {}
        server = create_server(app, self._sockets, sockets=[listening], threads=THREADS)
        assert isinstance(server, BaseWSGIServer)
        self._server, self._thread = server, threading.Thread(target=self.run, daemon=True)

    def run(self) -> None:
        """Serve in this thread, until Ctrl-C."""
        self._server.run()

    def start(self) -> Self:
        """Serve in a thread of its own, until ``close``."""
        self._thread.start()
        return self

    def close(self) -> None:
        """Finish the requests that are under way, and give up the port."""
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown()
            trigger: Any = self._server.trigger  # Its stub takes it for a number.
            trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join()
