"""The review page on a port of this machine."""

from pathlib import Path

from whatwhere.review.app import create_app
from whatwhere.review.learner import Learner
from whatwhere.review.listener import Listener


class ReviewServer:
    """Listens on loopback from the moment it is made. Port 0 takes any that is free."""

    def __init__(self, out: Path, port: int = 0) -> None:
        self._learner = Learner(out)
        self._listener = Listener(create_app(out, self._learner), port)
        self.address = self._listener.address

    def run(self) -> None:
        """Serve until Ctrl-C, which also stops any learning."""
        try:
            self._listener.run()
        finally:
            self._learner.stop()
