"""The pages before a job: choosing the pictures, and seeing how they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Flask, Response, redirect, request, url_for
from werkzeug.wrappers import Response as AnyResponse

from whatwhere.data import Dataset
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.outputs.folder import MODEL
from whatwhere.outputs.origin import WEIGHTS
from whatwhere.workspace.desk import Desk, show
from whatwhere.workspace.folders import Contents, Glance, earlier_results, place_for
from whatwhere.workspace.preview import (
    Preview,
    columns_of,
    is_table,
    read_labelled,
    read_new,
    samples,
)
from whatwhere.workspace.results import Summary, answers_for
from whatwhere.workspace.runner import Order
from whatwhere.workspace.worker import explained

MOST_LISTED = 300

OF_PICTURES = ("layout", "picture_column", "group_column", "bursts")
OF_LABELS = ("background", "unlabelled", "label_separator")
SEVERAL = ("label_column", "class_column")
"""The fields that are data options. The last may come several times."""

PLACES = (*WEIGHTS, "device")
"""The settings that say where a trained model's networks lie and run."""


def add_choosing(app: Flask, desk: Desk) -> None:
    boundary = desk.boundary

    @app.get("/")
    def page() -> Response:
        folder, out = desk.asked(), desk.results() if "out" in request.args else None
        contents, is_first = Contents.of(folder, boundary), folder == boundary.root and not out
        return show(
            "choose.html",
            folder=folder,
            above=[each for each in reversed(folder.parents) if each.is_relative_to(boundary.root)],
            contents=contents,
            glances={each: Glance.at(each) for each in contents.folders[:MOST_LISTED]},
            most=MOST_LISTED,
            samples=samples(contents.pictures),
            out=out,
            is_first=is_first,
            earlier=list(map(Summary.of, earlier_results(boundary) if is_first else ())),
        )

    @app.get("/data")
    def data() -> Response:
        path, reading = desk.asked(), _reading(*OF_PICTURES, *OF_LABELS, *SEVERAL)
        return _previewed("data.html", path, lambda: read_labelled(path, reading, boundary))

    @app.post("/label")
    def label() -> AnyResponse:
        path, reading = desk.asked(), _reading(*OF_PICTURES, *OF_LABELS, *SEVERAL)
        arguments = {"data": path, "reading": reading, **desk.learning, **desk.running}
        arguments |= {"ignore": _margins(), "pixel_size": request.form.get("pixel_size") or None}
        out, title = place_for(_stem(path), boundary), f"Learning from “{boundary.name(path)}”"
        return started(Order("label", title, out, arguments, _back("data")))

    @app.post("/start")
    def start() -> AnyResponse:
        path, reading = desk.asked(), _reading(*OF_PICTURES, *OF_LABELS, *SEVERAL)
        arguments = {"data": path, "reading": reading, **desk.learning}
        arguments["cache"] = desk.running["cache"]
        out, title = place_for(_stem(path), boundary), f"Listing “{boundary.name(path)}”"
        return started(Order("start", title, out, arguments, _back("data")))

    @app.get("/new")
    def new() -> Response:
        path, out, reading = desk.asked(), desk.results(), _reading(*OF_PICTURES)
        return _previewed("new.html", path, lambda: read_new(path, reading, boundary), out=out)

    @app.post("/predict")
    def predict() -> AnyResponse:
        path, model, reading = desk.asked(), desk.results() / MODEL, _reading(*OF_PICTURES)
        boundary.check([model])
        root = read_new(path, reading, boundary).root
        name = f"{_stem(path)[:30]} by {model.parent.name}"
        # The same folder is taken again, so that only pictures that are new get answered.
        out = place_for(name, boundary, lambda place: answers_for(place, root))
        places = {key: value for key, value in desk.learning["settings"].items() if key in PLACES}
        arguments = {"model": model, "settings": places, "data": path, "reading": reading}
        title = f"Looking at “{boundary.name(path)}”"
        return started(Order("predict", title, out, arguments | {**desk.running}, _back("new")))

    def started(order: Order) -> AnyResponse:
        desk.runner.start(order)
        return redirect(url_for("job"), 303)


def _previewed(template: str, path: Path, read: Callable[[], Dataset], **values: Any) -> Response:
    """An error is shown with the fields that can mend it."""
    preview, error = None, ""
    try:
        preview = Preview.of(read())
    except (WhatwhereError, OSError) as failure:
        error = explained(failure)
    columns = columns_of(path, request.args.get("picture_column")) if is_table(path) else None
    return show(template, path=path, preview=preview, error=error, columns=columns, **values)


def _reading(*names: str) -> dict[str, Any]:
    """The data options whose fields are filled."""
    filled = {name: [*filter(None, request.values.getlist(name))] for name in names}
    return {name: own if name in SEVERAL else own[0] for name, own in filled.items() if own}


def _margins() -> str | None:
    """As ``--ignore`` takes them. They are numbers, so they cannot name a file."""
    margins = []
    for side in ("top", "bottom", "left", "right"):
        if percent := _number(f"ignore_{side}"):
            margins.append(f"{side}={percent:g}%")
    return ",".join(margins) or None


def _number(field: str) -> float:
    try:
        return float(request.form.get(field) or 0)
    except ValueError as error:
        raise UsageError(f"{request.form[field]} is not a number.") from error


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _back(endpoint: str) -> str:
    """The page of the form that was sent, filled in as it was."""
    return f"{url_for(endpoint)}?{urlencode(list(request.form.items(multi=True)))}"
