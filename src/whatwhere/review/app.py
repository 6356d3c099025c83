"""The review page's routes."""

from pathlib import Path
from typing import Any

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import HTTPException

from whatwhere.drawing.overlay import colour
from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.jobs.relearn import why_not_learnable
from whatwhere.outputs.origin import NO_MODEL
from whatwhere.outputs.review_file import StaleDecisionError
from whatwhere.results import Box
from whatwhere.review.audit_routes import add_audit
from whatwhere.review.guards import guarded_app
from whatwhere.review.learner import Learner
from whatwhere.review.object_grid import FATES
from whatwhere.review.object_routes import add_objects
from whatwhere.review.queue import ORDERS, STATES
from whatwhere.review.session import CurrentSession, UnknownPictureError
from whatwhere.review.summary_routes import add_summary
from whatwhere.runtime.tensors import digest

FOREVER = {"Cache-Control": "private, max-age=86400, immutable"}
STATUS = {UsageError: 400, UnknownPictureError: 404, PictureError: 404, StaleDecisionError: 409}


def create_app(out: Path, learner: Learner | None = None) -> Flask:
    """The review page of the results folder ``out``."""
    session = CurrentSession(out)
    app = guarded_app(__name__)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(
        WhatwhereError, lambda e: ({"error": str(e)}, STATUS.get(type(e), 500))
    )

    _add_page(app, session, out.resolve())
    _add_pictures(app, session)
    _add_decisions(app, session)
    _add_job(app, session, learner := learner or Learner(out))
    add_objects(app, session)
    add_summary(app, out, session, learner)
    add_audit(app, out, session, learner)
    return app


def _add_page(app: Flask, session: CurrentSession, out: Path) -> None:
    @app.get("/")
    def page() -> str:
        menus = {"states": STATES, "orders": ORDERS, "fates": FATES}
        return render_template("review.html", name=out.name, identity=digest(str(out)), **menus)


def _add_pictures(app: Flask, session: CurrentSession) -> None:
    @app.get("/pictures/<content>/<any(small, large):size>.jpg")
    def image(content: str, size: str) -> Response:
        return Response(session().image(content, size), mimetype="image/jpeg", headers=FOREVER)

    @app.get("/pictures/<content>/<int:x0>-<int:y0>-<int:x1>-<int:y1>.jpg")
    def part(content: str, **corners: int) -> Response:
        jpeg = session().part(content, Box(**corners))
        return Response(jpeg, mimetype="image/jpeg", headers=FOREVER)

    @app.get("/api/queue")
    def queue() -> dict[str, Any]:
        names = "label", "state", "search", "order"
        filters = {name: request.args[name] for name in names if name in request.args}
        return {"pictures": session().queue(**filters), "tally": session().tally()}

    @app.get("/api/pictures/<content>")
    def picture(content: str) -> dict[str, Any]:
        return session().view(content)

    @app.post("/api/prepare")
    def prepare() -> dict[str, Any]:
        match request.json:
            case {"content": str(content)}:
                session().prepare(content, request.json)
                return {"note": session().workbench.note}
        raise UsageError("The request names no picture.")

    @app.post("/api/preview")
    def preview() -> dict[str, Any]:
        match request.json:
            case {"content": str(content), "seen": str(seen), "edits": list(edits)}:
                return session().view(content, seen, edits)
        raise UsageError("A preview needs content, seen and edits.")


def _add_decisions(app: Flask, session: CurrentSession) -> None:
    @app.post("/api/decisions")
    def decide() -> dict[str, Any]:
        match request.json:
            case {"decisions": list(decisions)}:
                return {"step": session().decide(decisions), "tally": session().tally()}
        raise UsageError("The request holds no list of decisions.")

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        return session().undo(_step()) | {"tally": session().tally()}

    @app.post("/api/redo")
    def redo() -> dict[str, Any]:
        if (step := _step()) is None:
            raise UsageError("The request names no step.")
        return session().redo(step) | {"tally": session().tally()}


def _add_job(app: Flask, session: CurrentSession, learner: Learner) -> None:
    @app.get("/api/job")
    def job() -> dict[str, Any]:
        # Read first, so that a job which is done is never reported with the old results.
        learning, now = learner.status, session()
        return {
            "edition": session.edition,
            "classes": [
                {"name": name, "colour": colour(index), "spare": name in now.unlearned}
                for index, name in enumerate(now.classes)
            ],
            "has_model": now.job.method != NO_MODEL,
            "learning": learning,
            "note": now.workbench.note,
            "tally": now.tally(),
        }

    @app.post("/api/classes")
    def name_class() -> dict[str, Any]:
        match request.json:
            case {"name": str(name), **rest} if isinstance(old := rest.get("old"), str | None):
                return {"name": session().name_class(name, old)}
        raise UsageError("The request holds no name.")

    @app.post("/api/classes/drop")
    def drop_class() -> dict[str, Any]:
        match request.json:
            case {"name": str(name)}:
                session().drop_class(name)
                return {"name": name}
        raise UsageError("The request holds no name.")

    @app.post("/api/learning")
    def learn() -> dict[str, str]:
        if reason := why_not_learnable(session().job):
            raise UsageError(reason)
        learner.start()
        return learner.status

    @app.post("/api/learning/stop")
    def stop() -> dict[str, str]:
        learner.stop()
        return learner.status


def _step() -> int | None:
    match request.get_json(silent=True):
        case {"step": int(step)} if 0 <= step < 1 << 63:
            return step
        case {"step": step} if step is not None:
            raise UsageError(f"{step!r} is not a step.")
    return None
