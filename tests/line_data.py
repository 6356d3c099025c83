"""The inspection page's files, with generated plates in the place of its screws."""

import numpy as np
from PIL import Image

from benchmarks.plates import draw_plate
from whatwhere.data.pictures import content_digest
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.tables import write_sheet


def write_line(folder, each):
    """Three tables, the folder ``today``, and the review that a person would do in ``checked``."""
    rng = np.random.default_rng(0)

    def row(name, is_bad):
        (folder / name).parent.mkdir(exist_ok=True)
        plate = draw_plate("pit" if is_bad else None, rng, (480, 360), 28)
        Image.fromarray(plate.pixels).save(folder / name, quality=92)
        return name, "pitting" * is_bad

    rows = [row(f"screws/{number}.jpg", number % 2) for number in range(2 * each + 4)]
    for name, own in (("train", rows[4:]), ("good", rows[4::2]), ("test", rows[:4])):
        write_sheet(folder / f"{name}.csv", ("picture", "labels"), own)
    (good, _), _ = row("today/0.jpg", False), row("today/1.jpg", True)
    (folder / "checked").mkdir()
    accepted = {content_digest(folder / good): Decision("0.jpg", Verdict.ACCEPTED)}
    Decisions(folder / "checked").record(accepted)
