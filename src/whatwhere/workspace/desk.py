"""What all the pages share, and how they are sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Response, abort, render_template, request
from markupsafe import Markup, escape

from whatwhere.workspace.boundary import Boundary
from whatwhere.workspace.folders import is_results
from whatwhere.workspace.reviews import Reviews
from whatwhere.workspace.runner import Runner


@dataclass(frozen=True)
class Desk:
    """The folder, its one job and its reviews.

    Attributes:
        learning: The arguments of ``label`` that were given at the start: method and settings.
        running: Those of ``predict`` too: jobs and cache.
    """

    boundary: Boundary
    runner: Runner
    reviews: Reviews
    learning: Mapping[str, Any]
    running: Mapping[str, Any]

    def asked(self, field: str = "path") -> Path:
        """The file or folder that the request names."""
        if not (path := self.boundary.path(request.values.get(field, ""))).exists():
            abort(404, f"{self.boundary.name(path)} is not there any more.")
        return path

    def results(self) -> Path:
        """The results folder that the request names."""
        if not is_results(out := self.asked("out")):
            abort(404, f"{self.boundary.name(out)} holds no results.")
        return out.resolve()


def show(template: str, status: int = 200, **values: Any) -> Response:
    # A file name need not be valid Unicode.
    page = render_template(template, **values).encode(errors="replace")
    return Response(page, status, mimetype="text/html")


def with_commands(text: str, links: Mapping[str, tuple[str, str]] | None = None) -> Markup:
    """Escaped. A command between backticks is code, or a link if a page does what it does.

    Args:
        links: By how a command starts, the words for it and their address.
    """

    def marked(command: str) -> Markup:
        for start, (words, address) in (links or {}).items():
            if command.startswith(start):
                target = "_self" if address.startswith(("#", "/?")) else "_blank"
                return Markup('<a href="{}" target="{}">{}</a>').format(address, target, words)
        return Markup("<code>{}</code>").format(command)

    parts = enumerate(re.split(r"`(.*?)`", text))
    return Markup().join(marked(part) if at % 2 else escape(part) for at, part in parts)
