"""The checks that keep other sites away from a server on loopback."""

import mimetypes
from importlib.resources import files

from flask import Flask, Response, abort, request

LARGEST_REQUEST = 16 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
LINKED = ("page", "audit_page")
"""The endpoints that another site may lead to. Opening them changes nothing."""


def guarded_app(module: str) -> Flask:
    """An app with the templates and static files beside ``module``, and the report's theme."""
    # Windows's registry may say text/plain, which no browser runs as a script.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = Flask(module)
    # A site that points its own name at 127.0.0.1 still sends that name as the Host.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    app.before_request(_refuse_other_origins)
    app.after_request(_add_headers)
    app.add_url_rule("/theme.css", "theme", _theme)
    return app


def _theme() -> Response:
    shared = files("whatwhere.outputs.report") / "templates" / "theme.css"
    return Response(shared.read_bytes(), mimetype="text/css")


def _refuse_other_origins() -> None:
    # Browsers name the origin of every POST, and say of every request which site it comes from.
    foreign = request.origin not in (None, f"{request.scheme}://{request.host}")
    embedded = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if foreign or (embedded and request.endpoint not in LINKED):
        abort(403, "Only whatwhere's own pages may use this server.")


def _add_headers(response: Response) -> Response:
    for name, value in (HEADERS | {"Cache-Control": "no-store"}).items():
        response.headers.setdefault(name, value)
    return response
