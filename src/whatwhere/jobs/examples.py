"""``--examples``: another tool's boxes and masks, as decisions that a person has made already."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from whatwhere.data import Dataset, Entry
from whatwhere.data.annotated import ONLY_LABELS, Truth, read_truth
from whatwhere.data.annotations import AnnotatedPicture, Annotation
from whatwhere.data.labels import check_classes
from whatwhere.data.pictures import content_digest, read_size
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.reviewed_examples import with_reviewed
from whatwhere.outputs.decisions import Decision, Verdict
from whatwhere.outputs.store import FILE_NAME
from whatwhere.results import Box, Mask, Object
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.wording import counted, listed


def read_examples(
    given: AnyPath | Sequence[AnyPath] | None, dataset: Dataset
) -> tuple[Dataset, dict[str, Decision]]:
    """The data with the examples' labels on their pictures, and the examples by content digest.

    Where several files or results folders have one picture, the last holds.
    """
    examples: dict[str, Decision] = {}
    for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given or ()):
        try:
            if (path / FILE_NAME).is_file():
                dataset, own = with_reviewed(path, dataset)
            else:
                dataset, own = _read(read_truth(path), dataset)
        except WhatwhereError as error:
            raise WhatwhereError(f"--examples {path}: {error}") from error
        examples |= own
    return dataset, examples


def _read(truth: Truth, dataset: Dataset) -> tuple[Dataset, dict[str, Decision]]:
    outlined = [picture for picture in truth.pictures if picture.objects]
    if not outlined:
        raise WhatwhereError("it holds no box and no mask. Outline a few pictures in full.")
    matches = _matches(truth, dataset.entries)
    if strays := [picture.name for picture in outlined if id(picture) not in matches]:
        raise WhatwhereError(
            f"no picture of the data is named {listed(strays, 3)}. Its pictures have names such "
            f"as {dataset.entries[0].name}. Examples must be among them."
        )
    notes = [note for note in dataset.notes if note != ONLY_LABELS]
    notes += _check_names(outlined, dataset)

    # Annotation tools also list the pictures that nobody has got to yet.
    mostly_outlined = 2 * len(outlined) > len(truth.pictures)
    examples, labels, passed = {}, dict[str, frozenset[str]](), []
    for picture in truth.pictures:
        entries = matches.get(id(picture), [])
        is_empty = mostly_outlined and not (picture.labels or any(e.labels for e in entries))
        if entries and (picture.objects or is_empty):
            examples[_content(picture, entries)] = _decision(picture, entries[0])
            labels |= {entry.name: picture.labels for entry in entries}
        else:
            passed.append(picture.name)

    objects = sum(len(example.objects) for example in examples.values())
    notes.append(f"Examples: {counted(objects, 'object')} in {counted(len(examples), 'picture')}.")
    if passed:
        notes.append(f"With no box, so not taken as examples: {listed(passed, 3)}.")
    given = [e for e in dataset.entries if e.name in labels and e.labels is not None]
    if changed := [e.name for e in given if e.labels != labels[e.name] and not e.burst]:
        notes.append(f"The examples' classes replace the labels of {listed(changed, 3)}.")
    relabelled = tuple(
        replace(e, labels=labels[e.name], burst_labels=None) if e.name in labels else e
        for e in dataset.entries
    )
    return replace(dataset, entries=relabelled, notes=tuple(notes)), examples


def _matches(truth: Truth, entries: Sequence[Entry]) -> Mapping[int, list[Entry]]:
    """By the ``id`` of each annotated picture, the entries that fit its path or its name best."""
    ranked = defaultdict[int, dict[tuple[bool, ...], list[Entry]]](dict)
    for entry in entries:
        if picture := truth.find(entry.name, entry.path):
            rank = entry.path == picture.path, entry.name == picture.name
            ranked[id(picture)].setdefault(rank, []).append(entry)
    return {key: by_rank[max(by_rank)] for key, by_rank in ranked.items()}


def _content(picture: AnnotatedPicture, entries: Sequence[Entry]) -> str:
    """Several entries may fit one name, if they are copies of one file."""
    (content, first), *others = {content_digest(entry.path): entry for entry in entries}.items()
    if others:
        raise WhatwhereError(
            f"{picture.name} could be {first.name} or {others[0][1].name}. Name it with its folder."
        )
    return content


def _check_names(pictures: Sequence[AnnotatedPicture], dataset: Dataset) -> list[str]:
    """Refuse classes that were probably meant to be the data's, and note the other new ones."""
    shown = {label: picture.name for picture in pictures for label in sorted(picture.labels)}
    known = [*dataset.classes, *filter(None, [dataset.background])]
    check_classes("its classes", dict.fromkeys(known, "a label of the data") | shown)
    if dataset.background in shown:
        raise WhatwhereError(
            f"{shown[dataset.background]} has an object of the class {dataset.background}, which "
            "stands for no object at all. Remove that box."
        )
    if not dataset.classes or not (new := sorted(shown.keys() - set(dataset.classes))):
        return []
    if len(new) == len(shown) and all(map(str.isdecimal, new)):
        raise WhatwhereError(
            f"its classes are numbers, and the labels are names such as {dataset.classes[0]}. "
            "List the names in order, in a file classes.txt beside the examples."
        )
    return [f"Classes that only the examples have: {listed(new)}."]


def _decision(picture: AnnotatedPicture, entry: Entry) -> Decision:
    size = read_size(entry.path)
    objects = tuple(_object(each, entry.name, *size) for each in picture.objects_at(*size))
    return Decision(entry.name, Verdict.CORRECTED, tuple(sorted(picture.labels)), objects)


def _object(annotation: Annotation, name: str, width: int, height: int) -> Object:
    """Without a mask of its own, an object fills its box."""
    x0, y0, x1, y1 = corners = annotation.box
    is_box = all(map(math.isfinite, corners)) and x0 <= x1 and y0 <= y1
    if not (is_box and x1 > 0 and y1 > 0 and x0 < width and y0 < height):
        raise WhatwhereError(
            f"{name} is {width}×{height}, and a box of {annotation.label} from ({x0:g}, {y0:g}) to "
            f"({x1:g}, {y1:g}) has no pixel in it. Draw on the picture at its full size."
        )
    left, top = min(max(round(x0), 0), width - 1), min(max(round(y0), 0), height - 1)
    right, bottom = min(max(round(x1), left + 1), width), min(max(round(y1), top + 1), height)
    box, mask = Box(left, top, right, bottom), annotation.mask
    if mask is None:
        return Object(annotation.label, 1.0, Mask.from_box(box, width, height), box)
    return Object(annotation.label, 1.0, mask, None if mask.box == box else box)
