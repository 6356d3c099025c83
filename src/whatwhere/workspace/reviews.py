"""The review and the audit of each results folder, on a port of their own.

So two tabs on two jobs can never save into each other's folder.
"""

import threading
from pathlib import Path

from flask import request

from whatwhere.review import learner
from whatwhere.review.app import create_app
from whatwhere.review.listener import Listener
from whatwhere.runtime.parallel import usable_cores
from whatwhere.workspace.boundary import Boundary
from whatwhere.workspace.results import check_data, check_pictures
from whatwhere.workspace.runner import DONE, FAILED, Order, Runner


class Relearner(learner.Learner):
    """The review's Learn, as one of the jobs of the pages, whichever of the two it starts from."""

    def __init__(self, out: Path, runner: Runner, jobs: int | None) -> None:
        super().__init__(out)
        # One core is left to the clicks.
        self._runner, self._jobs = runner, jobs or max(usable_cores() - 1, 1)

    def start(self) -> None:
        if self.status["state"] != learner.RUNNING:
            title, arguments = f"Learning again for “{self._out.name}”", {"jobs": self._jobs}
            self._runner.start(Order("relearn", title, self._out, arguments, watcher=self._watch))

    def stop(self) -> None:
        if self.status["state"] == learner.RUNNING:
            self._runner.stop()

    def _watch(self, order: Order) -> None:
        state, message = learner.IDLE, ""
        if order.is_under_way:
            state, message = learner.RUNNING, order.doing
        elif order.state == DONE:
            state, message = learner.DONE, " ".join(order.warnings[-3:])
        elif order.state == FAILED:
            state, message = learner.FAILED, order.error
        self.status = {"state": state, "message": message}


class Reviews:
    """Starts each server when it is first asked for."""

    def __init__(self, boundary: Boundary, runner: Runner, jobs: int | None) -> None:
        self._boundary, self._runner, self._jobs = boundary, runner, jobs
        self._lock = threading.RLock()
        self._learners: dict[Path, Relearner] = {}
        self._listeners: dict[Path, Listener] = {}

    def learner(self, out: Path) -> Relearner:
        with self._lock:
            return self._learners.setdefault(out, Relearner(out, self._runner, self._jobs))

    def address(self, out: Path) -> str:
        check_pictures(out, self._boundary)
        with self._lock:
            if out not in self._listeners:
                app = create_app(out, self.learner(out))
                app.before_request(lambda: self._stay_within(out))
                self._listeners[out] = Listener(app).start()
            return self._listeners[out].address

    def close(self) -> None:
        with self._lock:
            while self._listeners:
                self._listeners.popitem()[1].close()

    def _stay_within(self, out: Path) -> None:
        """A command may have replaced the results since, and the data may have gained a link."""
        check_pictures(out, self._boundary)
        if request.endpoint == "list_again":
            check_data(out, self._boundary)
