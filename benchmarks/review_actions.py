"""How many actions a review takes: to bring cards to an F1 of 97, and to outline smears of blood.

The reviewer is made of the true boxes. They see every fault and make none, but drag with a hand
that is not exact, and try nothing out. ``simulated_page`` says what counts as an action.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from benchmarks.simulated_page import PICTURES, TILES, Json, OpenPicture, Page
from benchmarks.simulated_reviewer import RIGHT, SHAKE
from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats
from whatwhere.data import read_dataset
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.annotations import Annotation
from whatwhere.evaluation.box_metrics import count_right
from whatwhere.jobs.start import start

WANTED_F1 = 97
KINDS = ("clicks", "drags", "keys", "typing")
SMEARS = 20

UNBOXED = 0.3
"""An object with less IoU with every true box may be a cell that was given none."""


def f1_of(out: Path, truth: Truth) -> float:
    """Of the objects that the results folder gives out, as a mean over the classes."""
    right, total = Counter[str](), Counter[str]()
    for result in whatwhere.Results(out):
        true = truth.find(result.picture).objects_at(result.width, result.height)
        for label in {each.label for each in (*true, *result.objects)}:
            found, own = ([o for o in some if o.label == label] for some in (result.objects, true))
            right[label] += count_right(found, own)
            total[label] += len(found) + len(own)
    return float(np.mean([200 * right[label] / total[label] for label in total]))


def overlaps(boxes: Sequence[Sequence[float]], true: Sequence[Annotation]) -> Floats:
    """(boxes, true objects) IoU."""
    first, second = (np.array(own, float).reshape(-1, 4) for own in (boxes, [o.box for o in true]))
    return box_ious(first, second)


def matches(objects: Sequence[Json], true: Sequence[Annotation]) -> dict[int, int]:
    """From objects to the true ones that they outline, one to one. A right name goes first."""
    ious, matched = overlaps([each["box"] for each in objects], true), dict[int, int]()
    pairs = np.argwhere(ious >= RIGHT).tolist()
    for at, own in sorted(
        pairs, key=lambda p: (objects[p[0]]["label"] != true[p[1]].label, -ious[*p])
    ):
        if at not in matched and own not in matched.values():
            matched[at] = own
    return matched


def is_right(view: Json, true: Sequence[Annotation]) -> bool:
    objects = view["objects"]
    named = [objects[at]["label"] == true[own].label for at, own in matches(objects, true).items()]
    return sum(named) == len(objects) == len(true)


def draw(picture: OpenPicture, true: Annotation, rng: np.random.Generator) -> None:
    """Drag a box, take larger outlines until one is right, and name it."""
    sides = np.tile(np.subtract(true.box[2:], true.box[:2]), 2)
    shaken = (true.box + SHAKE * sides * rng.standard_normal(4)) / (picture.view["canvas"] * 2)
    picture.drag(shaken.clip(0, 1).tolist())
    while overlaps([picture.objects[-1]["box"]], [true]) < RIGHT and picture.enlarge():
        pass
    if picture.objects[-1]["label"] != true.label:
        picture.relabel(len(picture.objects) - 1, true.label)


def mend(
    picture: OpenPicture, true: Sequence[Annotation], rng: np.random.Generator, spared: str = ""
) -> None:
    """Remove, rename, draw and save. Objects of the class ``spared`` stay if far from every box."""
    objects, matched = picture.objects, matches(picture.objects, true)
    is_apart = overlaps([each["box"] for each in objects], true).max(axis=1, initial=0) < UNBOXED
    kept = {at for at, each in enumerate(objects) if each["label"] == spared and is_apart[at]}
    picture.remove([at for at in range(len(objects)) if at not in kept and at not in matched])
    while misnamed := [
        (at, true[own].label)
        for at, own in matches(picture.objects, true).items()
        if picture.objects[at]["label"] != true[own].label
    ]:
        picture.relabel(*misnamed[0])
    missed = set(range(len(true))) - set(matches(picture.objects, true).values())
    while missed:
        own = min(missed, key=lambda at: (true[at].label != picture.label_to_add, true[at].label))
        missed.remove(own)
        draw(picture, true[own], rng)
    picture.save()


def check_objects(page: Page, truth: Truth) -> None:
    """Every screen, the doubtful candidates too."""

    def class_of(tile: Json) -> str | None:
        size = page.call(f"/api/pictures/{tile['content']}")["canvas"]
        [ious] = overlaps([tile["box"]], true := truth.find(tile["picture"]).objects_at(*size))
        return true[ious.argmax()].label if ious.max(initial=0) >= RIGHT else None

    page.act("keys")
    seen = set[str]()
    # As on the page, what is still to come is listed anew after each screen.
    while screens := [
        (group, names[:TILES])
        for group in page.object_groups()
        if (names := [name for name in group["objects"] if name not in seen])
    ]:
        group, names = screens[0]
        classes = {tile["name"]: class_of(tile) for tile in page.tiles(names)}
        unsaid = None if group["doubtful"] else group["label"]
        for label in sorted(set(classes.values()) - {unsaid}, key=str):
            tiles = page.tiles(names)
            chosen = [classes[t["name"]] == label and t["fate"] != "double" for t in tiles]
            if any(chosen):
                page.check(tiles, chosen, label)
        page.accept_objects(names)
        seen.update(names)


def check_pictures(page: Page, truth: Truth, rng: np.random.Generator) -> Iterator[None]:
    """Go through the grid of pictures, and open each that has a fault. Yields after each."""
    page.act("keys")
    queue = page.call("/api/queue")["pictures"]
    for first in range(0, len(queue), PICTURES):
        right = []
        for content in queue[first : first + PICTURES]:
            picture = OpenPicture(page, content)
            true = truth.find(picture.view["name"]).objects_at(*picture.view["canvas"])
            if is_right(picture.view, true):
                right.append(picture.view)
                continue
            page.act("clicks")
            mend(picture, true, rng)
            yield
        page.accept_pictures(right)


def correcting_rows(
    job: Path, truth: Truth, seed: int, *, objects: bool
) -> Iterator[tuple[object, ...]]:
    """On a copy of the job, with or without the grid of ``objects``."""
    way = "Objects, then pictures" if objects else "Pictures alone"
    with tempfile.TemporaryDirectory() as folder:
        page = Page(out := shutil.copytree(job, Path(folder, "out")))

        def row(stage: str) -> tuple[object, ...]:
            return way, stage, f1_of(out, truth), *_counts(page.actions)

        yield row("the model's own")
        if objects:
            check_objects(page, truth)
            yield row("every object checked")
        mending = check_pictures(page, truth, np.random.default_rng(seed))
        is_reached = any(f1_of(out, truth) >= WANTED_F1 for _ in chain([None], mending))
        yield row(f"F1 of {WANTED_F1} reached" if is_reached else "every picture accepted")


def outline_two(
    files: Sequence[Path], first: int, truth: Truth, seed: int, *, alike: bool, spared: str = ""
) -> tuple[Counter[str], int]:
    """The actions from an empty review to two saved pictures, and their number of true objects."""
    rng, total = np.random.default_rng([seed, first]), 0
    with tempfile.TemporaryDirectory() as folder:
        (pictures := Path(folder, "images")).mkdir()
        for file in files[first:]:
            shutil.copy(file, pictures)
        start(pictures, out := Path(folder, "out"))
        page = Page(out)
        true = [truth.find(f"images/{file.name}") for file in files]
        page.add_classes(sorted({each.label for known in true for each in known.objects}))
        for place, content in enumerate(page.call("/api/queue")["pictures"][:2]):
            picture = OpenPicture(page, content)
            own = truth.find(f"images/{picture.view['name']}").objects_at(*picture.view["canvas"])
            if alike:
                for each in _freest_of_each_class(own) if not place else ():
                    draw(picture, each, rng)
                picture.find_alike(by_itself=bool(place))
            mend(picture, own, rng, spared)
            total += len(own)
    return page.actions, total


def outlining_rows(folder: Path, pairs: int, seed: int) -> Iterator[tuple[object, ...]]:
    """Means over pairs of smears, which are the first of the table.

    Many red cells have no true box, so an outline of one that is far from every box may stay.
    """
    files = [entry.path for entry in read_dataset(folder / "train.csv").entries[:SMEARS]]
    truth = read_truth(folder / "truth.json")
    for way, options in {
        "Find like ones": {"alike": True, "spared": "RBC"},
        "A box round each cell": {"alike": False},
    }.items():
        runs = [outline_two(files, 2 * pair, truth, seed, **options) for pair in range(pairs)]
        means = np.mean([(cells, *_counts(actions)) for actions, cells in runs], axis=0)
        totals = [actions.total() for actions, _ in runs]
        yield way, *means.tolist(), f"{min(totals)} to {max(totals)}"


def _freest_of_each_class(true: Sequence[Annotation]) -> list[Annotation]:
    """Those that others overlap least. Of equals, the largest."""
    crowding = overlaps([each.box for each in true], true).sum(axis=1)
    areas = [np.subtract(each.box[2:], each.box[:2]).prod() for each in true]
    return list({true[at].label: true[at] for at in np.lexsort((areas, -crowding))}.values())


def _counts(actions: Counter[str]) -> tuple[int, ...]:
    return *(actions[kind] for kind in KINDS), actions.total()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("cards", "blood"))
    parser.add_argument("--results", type=Path, help="a finished `label` job on cards/train.csv")
    parser.add_argument("--pictures-alone", action="store_true", help="use no grid of objects")
    parser.add_argument("--pairs", type=int, default=3, help="how many pairs of smears")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.only != "blood":
        with tempfile.TemporaryDirectory() as folder:
            cards, job = options.data / "cards", options.results or Path(folder)
            if not options.results:
                whatwhere.label(cards / "train.csv", job, jobs=options.jobs, seed=options.seed)
            truth = read_truth(cards / "truth.json")
            rows = correcting_rows(job, truth, options.seed, objects=not options.pictures_alone)
            print_table(("Cards", "When", "F1", *KINDS, "Actions"), rows)
    if options.only != "cards":
        rows = outlining_rows(options.data / "blood", options.pairs, options.seed)
        print_table(("Two smears", "True boxes", *KINDS, "Actions", "Range"), rows)


if __name__ == "__main__":
    main()
