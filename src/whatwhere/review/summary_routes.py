"""The routes on the job as a whole: its counts, its export, and pictures that are new to it."""

import threading
from pathlib import Path
from typing import Any

from flask import Flask, request

from whatwhere.errors import UsageError
from whatwhere.jobs.export import export
from whatwhere.jobs.start import list_new_pictures
from whatwhere.outputs.formats.writers import WRITERS
from whatwhere.review.learner import RUNNING, Learner
from whatwhere.review.session import CurrentSession
from whatwhere.runtime.progress import Progress


class _Told(Progress):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, message: str) -> None:
        self.lines.append(message)

    warn = say


def add_summary(app: Flask, out: Path, session: CurrentSession, learner: Learner) -> None:
    listing = threading.Lock()

    @app.post("/api/listing")
    def list_again() -> dict[str, Any]:
        with listing:
            if learner.status["state"] != RUNNING:
                list_new_pictures(out, Progress())
        return {}

    @app.get("/api/summary")
    def summary() -> dict[str, Any]:
        now = session()
        counts = now.objects.counts()
        rows = [
            {"label": label, "checked": counts[label, True], "unchecked": counts[label, False]}
            for label in now.classes
        ]
        return {"counts": rows, "formats": list(WRITERS)}

    @app.post("/api/export")
    def export_all() -> dict[str, Any]:
        """Only ever into the results folder, under the format's name."""
        match request.json:
            case {"format": str(name), "accepted": bool(accepted)}:
                export(out.absolute(), format=name, accepted=accepted, progress=(told := _Told()))
                return {"lines": told.lines}
        raise UsageError("The request names no format.")
