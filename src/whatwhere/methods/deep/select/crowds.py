"""A class that is all over its pictures is a texture, unless it is made of distinct things."""

from dataclasses import replace

import numpy as np

from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.maps.treatments import named_treatments
from whatwhere.methods.deep.select.teacher import Teacher
from whatwhere.methods.deep.settings import DeepSettings

PICTURES = 9
"""So many pictures of a class are looked at."""

DISTINCT = 0.72
"""Midway between the generated weaves and slides of ``benchmarks/crowds.py``."""


def with_crowds(reader: Reader, maps: MapModel, settings: DeepSettings) -> MapModel:
    """A class that the user calls a texture stays one."""
    training, crowded = reader.training, np.zeros(len(maps.texture), bool)
    step, named = (
        Teacher.of(maps, settings).distinctness,
        named_treatments(training.classes, settings),
    )
    for label in sorted(set(np.flatnonzero(maps.fill_pictures).tolist()) - named.keys()):
        shown = np.flatnonzero(training.targets.matrix[:, label]).tolist()
        given = {i: (reader.to_locate(i)[1], [label]) for i in shown[:: len(shown) // PICTURES + 1]}
        found = reader.on_workers(step, given, "Looking for crowds")
        crowded[label] = np.median(list(found.values())) > DISTINCT
    return replace(maps, crowded=crowded)
