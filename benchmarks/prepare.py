"""Build the benchmarks' tables and truth from the public downloads.

Caltech-101 (https://doi.org/10.22002/D1.20086): unpack 101_ObjectCategories.tar.gz and
Annotations.tar into one folder, and give that as --caltech101.
PASCAL VOC 2007: unpack the trainval archive, and give VOCdevkit/VOC2007 as --voc07.

The pictures are copied into DATA/caltech101 and DATA/voc07. Splits and subsets are drawn with
--seed, at the sizes of the published figures; those were measured on another draw.
"""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.io import loadmat

from benchmarks.harness import arguments
from whatwhere.data.voc import read_voc
from whatwhere.outputs.tables import write_sheet

BACKGROUND = "BACKGROUND_Google"
BACKGROUND_PICTURES = 150
ANNOTATION_FOLDERS = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}
# How many pictures of each class the MILSS paper trains on.
FOUR = {"Faces": 218, "Leopards": 100, "Motorbikes": 400, "airplanes": 400}
TEN = (
    *("bonsai", "butterfly", "chandelier", "hawksbill", "helicopter"),
    *("ibis", "kangaroo", "ketch", "llama", "starfish"),
)
VOC_PICTURES = 1300

Record = dict[str, Any]


def prepare_caltech101(source: Path, target: Path, rng: np.random.Generator) -> None:
    """Write pictures/, truth.json and the tables train30, test30, four-train, four-test and ten."""
    shuffled: dict[str, list[str]] = {}
    images = []
    for folder in sorted((source / "101_ObjectCategories").glob("*/")):
        label, files = folder.name, sorted(folder.glob("image_*.jpg"))
        files = [files[at] for at in rng.permutation(len(files))]
        files = files[:BACKGROUND_PICTURES] if label == BACKGROUND else files
        shuffled[label] = [f"pictures/{label}/{file.name}" for file in files]
        annotations = source / "Annotations" / ANNOTATION_FOLDERS.get(label, label)
        for name, file in sorted(zip(shuffled[label], files, strict=True)):
            _copy(file, target / name)
            with Image.open(file) as image:
                size = image.size
            mat = annotations / f"{file.stem.replace('image', 'annotation')}.mat"
            images.append(
                (name, size, [] if label == BACKGROUND else [_outlined(mat, label, size)])
            )
    _write_truth(target, list(shuffled), images)
    tables = {
        "train30": {label: names[:30] for label, names in shuffled.items()},
        "test30": {label: names[30:45] for label, names in shuffled.items()},
        "four-train": {label: shuffled[label][:count] for label, count in FOUR.items()},
        "four-test": {label: shuffled[label][count:] for label, count in FOUR.items()},
        "ten": {label: sorted(shuffled[label])[:50] for label in TEN},
    }
    for table, by_class in tables.items():
        _write_table(target, table, {n: [label] for label, own in by_class.items() for n in own})


def _outlined(mat: Path, label: str, size: tuple[int, int]) -> Record:
    """The box is top, bottom, left, right, from 1; the contour is relative to its corner."""
    content = loadmat(mat)
    top, bottom, left, right = content["box_coord"].ravel().tolist()
    x0, y0, x1, y1 = np.clip([left - 1, top - 1, right, bottom], 0, size * 2).tolist()
    # MATLAB puts the first pixel's centre at 1, and COCO at ½.
    corners = content["obj_contour"].reshape(2, -1).T + np.array([left - 0.5, top - 0.5])
    outline = [corners.round(2).ravel().tolist()] if len(corners) >= 3 else []
    return {"label": label, "bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": outline}


def prepare_voc07(source: Path, target: Path, count: int, rng: np.random.Generator) -> None:
    """Copy ``count`` pictures of trainval, those with class masks first, and write their tables."""
    splits = {
        split: set((source / "ImageSets" / "Main" / f"{split}.txt").read_text().split())
        for split in ("train", "val", "trainval")
    }
    masked = {path.stem for path in (source / "SegmentationClass").glob("*.png")}
    drawn = rng.permutation(sorted(splits["trainval"])).tolist()
    for stem in sorted(drawn, key=lambda stem: stem not in masked)[:count]:
        names = [f"JPEGImages/{stem}.jpg", f"Annotations/{stem}.xml"]
        for name in names + [f"SegmentationClass/{stem}.png"] * (stem in masked):
            _copy(source / name, target / name)
    pictures = {f"JPEGImages/{picture.name}": picture for picture in read_voc(target)}
    images = []
    for name, picture in pictures.items():
        objects = []
        for found in picture.objects:
            x0, y0, x1, y1 = map(int, found.box)
            box, difficult = [x0, y0, x1 - x0, y1 - y0], int(found.difficult)
            objects.append({"label": found.label, "bbox": box, "difficult": difficult})
        images.append((name, picture.size, objects))
    _write_truth(
        target, sorted({c for picture in pictures.values() for c in picture.labels}), images
    )
    for split, stems in splits.items():
        rows = {name: p.labels for name, p in pictures.items() if p.path.stem in stems}
        _write_table(target, split, rows)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write_table(folder: Path, table: str, labels: Mapping[str, Iterable[str]]) -> None:
    rows = [(name, ";".join(sorted(labels[name]))) for name in sorted(labels)]
    write_sheet(folder / f"{table}.csv", ("picture", "labels"), rows)
    print(f"{folder / table}.csv: {len(rows)} pictures")


def _write_truth(
    folder: Path, classes: Sequence[str], pictures: Iterable[tuple[str, Any, list[Record]]]
) -> None:
    ids = {label: number for number, label in enumerate(classes, 1)}
    images: list[Record] = []
    annotations: list[Record] = []
    for number, (name, (width, height), objects) in enumerate(pictures, 1):
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for found in objects:
            place = {"image_id": number, "category_id": ids[found.pop("label")]}
            annotations.append({"id": len(annotations) + 1, **place, "iscrowd": 0, **found})
    categories = [{"id": number, "name": label} for label, number in ids.items()]
    truth = {"categories": categories, "images": images, "annotations": annotations}
    (folder / "truth.json").write_text(json.dumps(truth))


def main(argv: Sequence[str] | None = None) -> None:
    parser = arguments(__doc__)
    parser.add_argument("--caltech101", type=Path, metavar="FOLDER")
    parser.add_argument("--voc07", type=Path, metavar="FOLDER")
    parser.add_argument("--voc-pictures", type=int, default=VOC_PICTURES, help="5011 for all")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args(argv)
    needs = {
        "caltech101": ("101_ObjectCategories", "Annotations"),
        "voc07": ("JPEGImages", "Annotations", "ImageSets/Main/trainval.txt"),
    }
    sources = {name: source for name in needs if (source := getattr(given, name))}
    if not sources:
        parser.error("give --caltech101, --voc07 or both")
    for name, source in sources.items():
        if missing := [part for part in needs[name] if not (source / part).exists()]:
            parser.error(f"--{name}: {source} has no {missing[0]}")
        if (given.data / name).exists():
            parser.error(f"{given.data / name} is there already; move it, or give another --data")
    if given.caltech101:
        rng = np.random.default_rng(given.seed)
        prepare_caltech101(given.caltech101, given.data / "caltech101", rng)
    if given.voc07:
        rng = np.random.default_rng(given.seed)
        prepare_voc07(given.voc07, given.data / "voc07", given.voc_pictures, rng)


if __name__ == "__main__":
    main()
