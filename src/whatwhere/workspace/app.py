"""The pages, put together behind the review's guards."""

from urllib.parse import urlencode

from flask import Flask, Response, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.review.guards import guarded_app
from whatwhere.runtime.wording import counted, listed
from whatwhere.workspace.boundary import OutsideError
from whatwhere.workspace.choosing import add_choosing
from whatwhere.workspace.desk import Desk, show, with_commands
from whatwhere.workspace.files import add_files
from whatwhere.workspace.following import add_job, add_results
from whatwhere.workspace.worker import explained

STATUS = {UsageError: 400, OutsideError: 403, PictureError: 404}


def create_app(desk: Desk) -> Flask:
    app, boundary = guarded_app(__name__), desk.boundary
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.globals.update(root=boundary.root, runner=desk.runner, changed=_changed)
    app.jinja_env.filters.update(
        address=boundary.address,
        name=boundary.name,
        message=lambda text, links=None: with_commands(boundary.shorten(text), links),
        counted=counted,
        listed=listed,
        number="{:,}".format,
    )
    app.register_error_handler(HTTPException, _refusal)
    for kind in (WhatwhereError, OSError):
        app.register_error_handler(kind, _failure)
    for add in (add_choosing, add_job, add_results, add_files):
        add(app, desk)
    return app


def _refusal(error: HTTPException) -> Response:
    """A stranger is told nothing of the folder, not even its name."""
    if error.code == 404:
        return show("error.html", 404, error=error.description)
    return Response(error.description, error.code, mimetype="text/plain")


def _failure(error: Exception) -> Response:
    return show("error.html", STATUS.get(type(error), 500), error=explained(error))


def _changed(**fields: str) -> str:
    """The address of this page, with other values in some fields."""
    kept = [(name, value) for name, value in request.args.items(multi=True) if name not in fields]
    return f"?{urlencode([pair for pair in (*kept, *fields.items()) if pair[1]])}"
