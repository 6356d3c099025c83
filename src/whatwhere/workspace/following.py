"""The pages of a job under way, and of its results."""

from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, redirect, request, url_for
from werkzeug.wrappers import Response as AnyResponse

from whatwhere.outputs.formats.writers import WRITERS, format_named
from whatwhere.outputs.report.page import PAGE
from whatwhere.workspace.boundary import OutsideError
from whatwhere.workspace.desk import Desk, show
from whatwhere.workspace.results import Standing, Summary, bring_up_to_date, check_pictures
from whatwhere.workspace.runner import DONE, Order

TABLES = {
    "counts.csv": "How many of each class are in each picture",
    "objects.csv": "Each object, with its box and its area",
    "pictures.csv": "Each picture, with its labels and scores",
    "bursts.csv": "Each burst or clip",
    "events.csv": "Each independent event",
    "sites.csv": "Each site",
}
FORMATS = {
    "To look at": {
        "overlays": "Pictures with their outlines drawn on",
        "crops": "Each object as a small picture",
        "folders": "Pictures sorted into folders by class",
    },
    "To train a detector": {
        "yolo": "YOLO boxes",
        "yolo-seg": "YOLO outlines",
        "coco": "COCO outlines",
        "coco-rle": "COCO masks as run lengths",
        "coco-boxes": "COCO boxes, also for CVAT",
        "voc": "Pascal VOC",
        "masks": "Masks by class",
    },
    "For other programs": {
        "instances": "Label images for Fiji or napari",
        "label-studio": "Label Studio boxes",
        "label-studio-seg": "Label Studio outlines",
        "megadetector": "MegaDetector's file, for Timelapse",
        "camtrap-dp": "Camtrap DP",
    },
}
VALIDATION = 0.2


def add_job(app: Flask, desk: Desk) -> None:
    @app.get("/job")
    def job() -> AnyResponse:
        if not (order := desk.runner.latest):
            return redirect(url_for("page"))
        results = url_for("results", out=desk.boundary.address(order.out))
        if order.state == DONE:
            return redirect(results + "#export" * (order.task == "export"))
        return show("job.html", order=order, back=order.back or results)

    @app.get("/job.json")
    def job_state() -> dict[str, Any]:
        """With the messages from ``since`` on."""
        if not (order := desk.runner.under_way):
            return {"isUnderWay": False}
        said = order.said[request.args.get("since", 0, int) :]
        return {
            "isUnderWay": True,
            "doing": order.doing,
            "share": order.stage.done / order.stage.total if order.stage.total else None,
            "forecast": order.forecast,
            "said": [[desk.boundary.shorten(text), is_warning] for text, is_warning in said],
        }

    @app.post("/stop")
    def stop() -> AnyResponse:
        desk.runner.stop()
        return redirect(url_for("job"), 303)


def add_results(app: Flask, desk: Desk) -> None:
    boundary = desk.boundary

    @app.get("/results")
    def results() -> Response:
        out, order, obstacle = desk.results(), desk.runner.latest, ""
        try:
            check_pictures(out, boundary)
        except OutsideError as error:
            obstacle = str(error)
        return show(
            "results.html",
            out=out,
            summary=Summary.of(out),
            standing=Standing.of(out),
            obstacle=obstacle,
            finished=order if order and order.state == DONE and order.out == out else None,
            tables={name: told for name, told in TABLES.items() if (out / name).is_file()},
            formats=FORMATS,
            writers=WRITERS,
        )

    @app.get("/latest")
    def latest() -> AnyResponse:
        """The report or a table, with every decision so far."""
        out, name = desk.results(), request.args.get("table", PAGE.as_posix())
        if "table" in request.args and name not in TABLES:
            abort(404, "There is no such table.")
        if not is_being_written(out):
            check_pictures(out, boundary)
            bring_up_to_date(out)
        return redirect(f"/files/{boundary.address(out / name)}")

    @app.get("/<any(review, audit):which>")
    def review(which: str) -> AnyResponse:
        return redirect(desk.reviews.address(desk.results()) + "audit" * (which == "audit"))

    @app.post("/learn")
    def learn() -> AnyResponse:
        desk.reviews.learner(desk.results()).start()
        return redirect(url_for("job"), 303)

    @app.post("/export")
    def export() -> AnyResponse:
        out, name = desk.results(), format_named(request.form.get("format", ""))
        arguments = {
            "format": name,
            "accepted": "accepted" in request.form,
            "incomplete": "incomplete" in request.form,
            "val": VALIDATION if "val" in request.form and WRITERS[name].splits else 0.0,
        }
        desk.runner.start(Order("export", f"Exporting “{out.name}”", out, arguments))
        return redirect(url_for("job"), 303)

    def is_being_written(out: Path) -> bool:
        order = desk.runner.under_way
        return order is not None and order.out == out and order.task != "export"
