"""The review page on a port of this machine."""

import errno
import logging
import os
import socket
from pathlib import Path

from waitress.server import create_server

from whatwhere.errors import WhatwhereError
from whatwhere.review.app import create_app
from whatwhere.review.learner import Learner

LOOPBACK = "127.0.0.1"
# As many as a browser opens connections, so that a picture being decoded never holds up a key.
THREADS = 6


class ReviewServer:
    """Listens on loopback from the moment it is made. Port 0 takes any that is free."""

    def __init__(self, out: Path, port: int = 0) -> None:
        self._learner = Learner(out)
        app = create_app(out, self._learner)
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
        self._server = create_server(app, sockets=[listening], threads=THREADS)

    def run(self) -> None:
        """Serve until Ctrl-C, which also stops any learning."""
        try:
            self._server.run()
        finally:
            self._learner.stop()
