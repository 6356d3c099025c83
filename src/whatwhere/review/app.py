"""The review page's routes, and the checks that keep other sites away from them."""

import mimetypes
from importlib.resources import files
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.outputs.decisions import StaleDecisionError
from whatwhere.review.queue import STATES, UNDECIDED
from whatwhere.review.session import CurrentSession, UnknownPictureError

LARGEST_REQUEST = 1 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
STATUS = {UsageError: 400, UnknownPictureError: 404, PictureError: 404, StaleDecisionError: 409}


def create_app(out: Path) -> Flask:
    """The review page of the results folder ``out``."""
    session = CurrentSession(out)
    # Windows's registry may say text/plain, which no browser runs as a script.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = Flask(__name__)
    # A site that points its own name at 127.0.0.1 still sends that name as the Host.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    app.before_request(_refuse_other_origins)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(
        WhatwhereError, lambda e: ({"error": str(e)}, STATUS.get(type(e), 500))
    )

    @app.get("/")
    def page() -> str:
        name = out.resolve().name
        return render_template("review.html", name=name, classes=session().classes, states=STATES)

    @app.get("/theme.css")
    def theme() -> Response:
        shared = files("whatwhere.outputs.report") / "templates" / "theme.css"
        return Response(shared.read_bytes(), mimetype="text/css")

    @app.get("/pictures/<content>/<any(small, large):size>.jpg")
    def image(content: str, size: str) -> Response:
        forever = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(session().image(content, size), mimetype="image/jpeg", headers=forever)

    @app.get("/api/queue")
    def queue() -> dict[str, Any]:
        label, state = request.args.get("label", ""), request.args.get("state", UNDECIDED)
        return {"pictures": session().queue(label, state), "tally": session().tally()}

    @app.get("/api/pictures/<content>")
    def picture(content: str) -> dict[str, Any]:
        return session().view(content)

    @app.post("/api/preview")
    def preview() -> dict[str, Any]:
        match request.json:
            case {"content": str(content), "seen": str(seen), "edits": list(edits)}:
                return session().view(content, seen, edits)
        raise UsageError("A preview needs content, seen and edits.")

    @app.post("/api/decisions")
    def decide() -> dict[str, Any]:
        match request.json:
            case {"decisions": list(decisions)}:
                session().decide(decisions)
                return {"tally": session().tally()}
        raise UsageError("The request holds no list of decisions.")

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        return {"pictures": session().undo(), "tally": session().tally()}

    return app


def _refuse_other_origins() -> None:
    # Browsers name the origin of every POST, and say of every request which site it comes from.
    foreign = request.origin not in (None, f"{request.scheme}://{request.host}")
    embedded = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if foreign or (embedded and request.endpoint != "page"):
        abort(403, "Only the review page itself may use this server.")


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
