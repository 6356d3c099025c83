"""The few kinds of file that the pages show: pictures, reports and a job's tables."""

import io
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request, send_file
from PIL import Image

from whatwhere.data.pictures import read_picture
from whatwhere.data.suffixes import PICTURES, suffix_of
from whatwhere.drawing.objects import draw_objects
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.report.page import PAGE, script_hash
from whatwhere.outputs.reviewed import RenamedStore, Reviewed
from whatwhere.review.workbench import read_unchanged
from whatwhere.workspace.desk import Desk
from whatwhere.workspace.folders import is_results
from whatwhere.workspace.results import check_pictures

THUMBNAIL_PIXELS = 40_000
REPORT_POLICY = (
    "default-src 'none'; img-src data: 'self'; style-src 'unsafe-inline'; script-src 'sha256-{}'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
"""A results folder may come from anywhere, so its report runs no script but our own."""


def add_files(app: Flask, desk: Desk) -> None:
    @app.get("/thumbnail")
    def thumbnail() -> Response:
        if suffix_of(path := desk.asked()) not in PICTURES:
            abort(404, "That is no picture.")
        return _jpeg(Image.fromarray(read_picture(path, THUMBNAIL_PIXELS).pixels))

    @app.get("/outlined/<int:place>")
    def outlined(place: int) -> Response:
        """One picture of a results folder, with its objects."""
        check_pictures(out := desk.results(), desk.boundary)
        decisions = Decisions(out)
        with RenamedStore(out) as store:
            if place >= len(store):
                abort(404, "The job has no such picture.")
            job, record = store.job, store.record(place)
        path, content = record.entry.path, record.digest
        pixels = read_unchanged(decisions, job.scale, path, content, THUMBNAIL_PIXELS).pixels
        objects = Reviewed.of(record, decisions.get(content)).result.objects
        return _jpeg(draw_objects(pixels, objects, job.classes))

    @app.get("/files/<path:_>")
    def file(_: str) -> Response:
        """At their own places, since a report links to its tables and its pictures."""
        # The route's own argument has lost any bytes that are not UTF-8.
        sent = urlsplit(request.environ["REQUEST_URI"]).path.removeprefix("/files/")
        path = desk.boundary.path(sent)
        if not path.is_file():
            abort(404, f"{desk.boundary.name(path)} is not there.")
        if suffix_of(path) in PICTURES:
            return send_file(path.open("rb"), download_name=f"picture{suffix_of(path)}")
        if suffix_of(path) == ".csv" and is_results(path.parent):
            return send_file(path.open("rb"), as_attachment=True, download_name=path.name)
        if _is_report(path):
            policy = {"Content-Security-Policy": REPORT_POLICY.format(script_hash())}
            return Response(path.read_bytes(), mimetype="text/html", headers=policy)
        abort(404, "Only pictures, reports and the tables of results are shown.")


def _jpeg(image: Image.Image) -> Response:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return Response(jpeg.getvalue(), mimetype="image/jpeg")


def _is_report(path: Path) -> bool:
    return path.parts[-2:] == PAGE.parts and is_results(path.parents[1])
