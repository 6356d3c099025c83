"""The routes of the grid of objects."""

from typing import Any

from flask import Flask, request

from whatwhere.errors import UsageError
from whatwhere.review.object_grid import UNCHECKED
from whatwhere.review.session import CurrentSession

MOST_TILES = 2000


def add_objects(app: Flask, session: CurrentSession) -> None:
    @app.get("/api/objects")
    def objects() -> dict[str, Any]:
        now, given = session(), request.args.get
        classes = [label for label in now.classes if given("label") in (None, "", label)]
        state, search = given("state", UNCHECKED), given("search", "")
        return now.objects.groups(classes, state, search, wait=bool(given("wait")))

    @app.post("/api/tiles")
    def tiles() -> dict[str, Any]:
        match request.json:
            case {"objects": list(names)} if len(names) <= MOST_TILES:
                return {"tiles": session().objects.tiles(list(map(str, names)))}
        raise UsageError("The request holds no screenful of objects.")

    @app.post("/api/checks")
    def check() -> dict[str, Any]:
        match request.json:
            case {"objects": dict(seen), "keep": bool(keep), **rest} if seen:
                return {"step": session().check(seen, keep=keep, label=rest.get("label"))}
        raise UsageError("The request names no objects, or no verdict on them.")
