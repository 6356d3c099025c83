"""How a ``label`` job was called, so that the review can run it again."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from whatwhere.errors import WhatwhereError
from whatwhere.model.migrations import migrate_origin
from whatwhere.outputs.class_names import ClassChange, Renaming
from whatwhere.outputs.whereabouts import exists
from whatwhere.runtime.paths import path_from

FILE_NAME = "label-job.json"

NO_MODEL = ""
"""The method of a results folder that holds only pictures, from which nothing is learned yet."""

INPUTS = ("data", "examples", "ignore")
"""The arguments that may name files of the project. Several examples are "examples 0" and on."""

WEIGHTS = ("backbone", "segmenter")
"""The settings that may name a folder."""


@dataclass(frozen=True)
class Origin:
    """What a results folder keeps of the call that made it.

    Attributes:
        arguments: Those of ``whatwhere.label`` that say what to learn, and how, but for ``paths``.
        paths: The arguments and settings that name files, relative to the results folder.
        data_classes: The classes of the data itself, without those of examples and the review.
            None if it had no labels at all.
        class_changes: How many of the review's changes to classes the results go by.
    """

    arguments: Mapping[str, Any]
    paths: Mapping[str, str]
    data_classes: Sequence[str] | None
    class_changes: int = 0

    @classmethod
    def of(cls, out: Path, arguments: Mapping[str, Any], classes: Sequence[str] | None) -> Self:
        """From arguments whose paths are as the user gave them."""
        rest, settings = dict(arguments), dict(arguments.get("settings", {}))
        paths = {}
        if not isinstance(rest.get("examples"), str | os.PathLike | None):
            rest |= {f"examples {at}": path for at, path in enumerate(rest.pop("examples"))}
        for given, names in ((rest, (*filter(is_input, rest), "cache")), (settings, WEIGHTS)):
            for name in names:
                if given.get(name) and exists(path := Path(os.path.expanduser(given[name]))):  # noqa: PTH111
                    paths[name] = path_from(out, path)
                    del given[name]
        return cls(rest | {"settings": settings}, paths, classes)


def is_input(name: str) -> bool:
    """Whether a key of ``Origin.paths`` is one of ``INPUTS``."""
    return name.partition(" ")[0] in INPUTS


def read_origin(out: Path) -> Origin | None:
    """None for the answers of a model, and for a ``label`` job that has lost the file."""
    if not (path := out / FILE_NAME).is_file():
        return None
    try:
        return Origin(**migrate_origin(json.loads(path.read_bytes()), out))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise WhatwhereError(f"{path} is damaged. Delete it, and run the job again.") from error


def write_origin(folder: Path, origin: Origin) -> None:
    """The inverse of ``read_origin``."""
    (folder / FILE_NAME).write_text(json.dumps(asdict(origin), indent=1, default=_plain) + "\n")


def renaming_of(out: Path, classes: Sequence[str], changes: Sequence[ClassChange]) -> Renaming:
    """What the ``classes`` of the results in ``out`` are called now."""
    origin = read_origin(out) if changes else None
    return Renaming.of(classes, changes[origin.class_changes if origin else 0 :])


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else list(value)
