"""All that is known of earlier formats. What was stored in one is turned into today's on loading.

A model keeps its classes and its quality, not each pixel. A step takes one format to the next, and
``tests/stored`` holds files of every released format. A results folder is migrated as it is read,
and its files stay as they are.
"""

import json
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.runtime.paths import climb, is_absolute, joined, naming_folders, plain, relative
from whatwhere.runtime.staging import written_into
from whatwhere.runtime.tensors import digest_file

Header = dict[str, Any]

Query = Callable[[str], list[Any]]
"""Gives the rows that answer some SQL."""

MODEL_FORMAT = 6
STORE_FORMAT = 3
DECISIONS_FORMAT = 3


def migrate_model(header: Header, arrays: Arrays) -> None:
    """Change a model file's header and arrays, in place, to those of today's format."""
    for version, step in _MODEL_STEPS.items():
        if header["format"] <= version:
            step(header, arrays)
    header["format"] = MODEL_FORMAT


_SETTINGS_NEW_IN_2: Mapping[str, Mapping[str, object]] = {
    "bag": {"grid": False, "published": False},
    "compositions": {"grid": False, "published": False, "tempering": 0.0},
    "milss": {"whole_picture": 0.0, "published": False},
    "deep": {
        "int8_check": False,
        "segmenter": "none",
        "teaching": False,
        "things": "",
        "defects": "",
        "textures": "",
    },
}
"""By method, with the values that a model of format 1 was in effect trained with."""


def _model_from_1(header: Header, arrays: Arrays) -> None:
    header["settings"] = {**_SETTINGS_NEW_IN_2[header["method"]], **header["settings"]}
    for name in ("bag", "layer0", "layer1"):
        if f"state/{name}.landmarks" in arrays:
            arrays[f"state/{name}.splits"] = np.zeros(0, np.intp)


def _model_from_4(header: Header, arrays: Arrays) -> None:
    header["ood_limit"] = header.pop("strangeness_limit")
    # It learned from pictures that were each scaled by their own values.
    header["scale"] = {}
    arrays["negative_anomaly_scores"] = arrays.pop("negative_oddness")
    # It did not say whether it saw negatives, but only without them did it limit the OOD score.
    shown = header["none_logit"] is not None if header["exclusive"] else header["ood_limit"] is None
    header["has_negatives"] = shown or bool(len(arrays["negative_anomaly_scores"]))
    numbers: dict[str, int] = {}
    header["exemplars_asked"] = False
    header["exemplars"] = [
        [label, numbers.setdefault(name, len(numbers)), length]
        for label, name, length in header["exemplars"]
    ]
    classes = len(header["classes"])
    arrays |= {
        "record/digests": np.zeros(0, np.uint64),
        "record/labels": np.zeros((0, classes), bool),
        "record/probabilities": np.zeros((0, classes), np.float32),
        "record/ood_scores": np.zeros(0, np.float32),
        "record/anomaly_scores": np.zeros(0, np.float32),
        "record/bags": np.zeros(0, np.int32),
        "record/held_out": np.array(0, np.int64),
    }
    if header["method"] == "deep":
        _deep_from_4(header["settings"], arrays)
    if header["method"] in ("bag", "compositions"):
        header["settings"]["saturation"] = 1.0
        detection = {"sparse": False, "grid": False, "saturation": 1.0}
        header["describe_key"] = detection | header["describe_key"]


_DEEP_NAMES_IN_4 = {
    "gist": ["classifiers/probe"],
    "members": ["classifiers/neighbours"],
    "member_counts": ["classifiers/neighbour_counts"],
    "segments": ["classifiers/segment_mil", "maps/segment_mil"],
    "spots": ["classifiers/patch_mil", "maps/patch_mil"],
    "residuals": ["classifiers/residual_mil"],
    "prototypes": ["classifiers/prototypes"],
    "extremes": ["classifiers/extremes_probe"],
    "novelty/mean": ["normal/mean"],
    "novelty/whitening": ["normal/whitening"],
    "novelty/landmarks": ["normal/coreset"],
    "novelty/bank": ["normal/bank"],
    "flaws": ["maps/defect"],
    "textures": ["maps/texture"],
    "tempering": ["maps/tempering"],
    "salience": ["maps/salience"],
    "tokens": ["maps/token_classifier"],
    "shape_model": ["priors/votes"],
    "usual_sizes": ["priors/sizes"],
    "box_styles": ["priors/styles"],
}
_DEEP_SETTINGS_GONE_IN_5 = ("refine", "instances")
_BASE_CLASSIFIERS_IN_5 = 10


def _model_from_5(header: Header, arrays: Arrays) -> None:
    if header["method"] == "deep":
        header["settings"] |= {"segmenter_side": 512, "warm_start": True, "glance": True}


def _deep_from_4(settings: Header, arrays: Arrays) -> None:
    """It has no detector, and so selects among the proposals of its own maps."""
    settings |= {"zoom": 1, "steps": 1}
    for name in _DEEP_SETTINGS_GONE_IN_5:
        del settings[name]
    old = {n.removeprefix("state/"): arrays.pop(n) for n in [*arrays] if n.startswith("state/")}
    defect = old["flaws"] = old["flaws"].astype(np.float32)
    old = {"textures": 0 * defect, "tempering": 0.5 * (1 - defect), **old}
    if "usual_sizes" in old:
        # Examples gave a class its size, so it is no texture, however it looked by labels.
        arrays["state/maps/crowded"] = np.isfinite(old["usual_sizes"][:, 0])
    for name, array in old.items():
        for new in _DEEP_NAMES_IN_4.get(name, ()):
            if len(defect) or not new.startswith("maps/"):
                arrays[f"state/{new}"] = array
    # With no weights, it had only examples, and a class was as probable as its best token.
    weights = old["trust"]
    arrays["state/stacking"] = np.pad(weights, (0, _BASE_CLASSIFIERS_IN_5 - len(weights)))
    arrays["state/stacking"][-1] = not len(weights)


_MODEL_STEPS: Mapping[int, Callable[[Header, Arrays], None]] = {
    1: _model_from_1,
    4: _model_from_4,
    5: _model_from_5,
}
"""In order, by the last format that needs the step."""


def store_has_checksums(version: int) -> bool:
    """Where it has none, ``is_as_written`` stands in for them."""
    return version > 1


def is_as_written(store: Path) -> bool:
    """By the digest of the whole file in its folder's receipt, if there is one."""
    digests = written_into(store.parent).get("results", {}).get(store.name)
    return not digests or digest_file(store) in digests


def migrate_store(version: int, summary: Header, query: Query) -> Callable[[Header], Header]:
    """Change a store's summary in place, and return the step that its pictures' rows need."""
    if version >= STORE_FORMAT:
        return lambda row: row
    job = summary["job"]
    if version == 1:
        # It does not say which pictures a person had corrected, so that is all of them or none.
        learned = any(note.startswith("Learning from the review") for note in job["notes"])
        digests = query("SELECT digest FROM pictures") if learned else []
        summary |= {"corrections": [digest for (digest,) in digests], "model": None}
        job["checked"] = {}
    if summary["model"]:
        file = (summary["model"].pop("file") or "").replace("\\", "/")
        summary["model"]["name"] = "/".join(PurePosixPath(file).parts[-2:])

    [(read,)] = query("SELECT coalesce(max(id) + 1, 0) FROM pictures")
    summary["skipped"] = [
        {"name": each["picture"], "reason": each["reason"], "columns": {}, "place": read}
        for each in summary["skipped"]
    ]

    home, root = _home_of(job), joined(job["root"], ".")
    ends = "id IN (0, (SELECT max(id) FROM pictures))"
    names = [json.loads(row)["name"] for (row,) in query(f"SELECT json FROM pictures WHERE {ends}")]
    if any(map(is_absolute, names)):
        names = [json.loads(row)["name"] for (row,) in query("SELECT json FROM pictures")]
    starts, named_from = naming_folders(names, root)
    summary |= {"home": home, "name_starts": starts}
    job["root"] = relative(home, named_from)
    del job["root_from_out"]
    return lambda row: row | {"path": relative(home, joined(root, row["path"]))}


def _home_of(job: Header) -> str:
    """Where a store of format 1 or 2 was written. The names that it does not tell are made up."""
    root, way = job["root"], job["root_from_out"]
    if is_absolute(way):
        return "/"
    down = len(PurePosixPath(way).parts) - climb(way)
    return joined(root, "../" * down + "_/" * climb(way) or ".")


def migrate_origin(origin: Header, out: Path) -> Header:
    """``label-job.json`` had a working folder, which the paths among its arguments were under."""
    if "folder" not in origin:
        return origin
    folder, arguments = origin.pop("folder"), origin["arguments"]
    paths: dict[str, str] = {}
    for name in _DEEP_SETTINGS_GONE_IN_5 * (arguments.get("method", "deep") == "deep"):
        arguments.get("settings", {}).pop(name, None)
    if not (folder and (home := _stored_home(out))):
        return origin | {"paths": paths}
    for given, names in (
        (arguments, ("data", "examples", "ignore", "cache")),
        (arguments.get("settings", {}), ("backbone", "segmenter")),
    ):
        for name in filter(given.get, names):
            path = relative(home, joined(folder, given[name]))
            # Margins have the form "top=8%", and weights may be named as on the hub.
            is_there = any(Path(joined(base, path)).exists() for base in (plain(out), home))
            if is_there or (given is arguments and (name != "ignore" or "=" not in given[name])):
                paths[name] = path
                del given[name]
    return origin | {"paths": paths}


def _stored_home(out: Path) -> str | None:
    if not (store := out / "results.sqlite").is_file():
        return None
    try:
        with closing(sqlite3.connect(store)) as connection:
            [(job,)] = connection.execute("SELECT json FROM summary WHERE name = 'job'")
        return _home_of(json.loads(job))
    except (sqlite3.Error, ValueError, LookupError):
        return None


def migrate_moved(moved: Header, home: str) -> Header:
    """``moved-pictures.json`` was absolute paths by digest. ``home`` is that of its store."""
    if "pictures" in moved:
        return moved
    return {"home": home, "pictures": {key: relative(home, file) for key, file in moved.items()}}


_DECISIONS_TABLES_NEW_IN = {
    2: ["classes (old TEXT, new TEXT NOT NULL, revision INTEGER)"],
    3: [
        "pixels (content TEXT PRIMARY KEY, digest TEXT NOT NULL)",
        "twins (content TEXT PRIMARY KEY, logged_as TEXT NOT NULL)",
        "statements (content TEXT PRIMARY KEY, json TEXT NOT NULL)",
        "overruled (revision INTEGER PRIMARY KEY, json TEXT NOT NULL)",
        "checks (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, content TEXT NOT NULL, "
        "picture TEXT NOT NULL, json TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0)",
        "audit (id INTEGER PRIMARY KEY, content TEXT NOT NULL, json TEXT NOT NULL, "
        "undone INTEGER NOT NULL DEFAULT 0)",
    ],
}


def migrate_decisions(log: sqlite3.Connection, version: int, *, for_good: bool) -> None:
    """Add the tables that a file lacks. Unless ``for_good``, only this connection has them."""
    for new_in, tables in _DECISIONS_TABLES_NEW_IN.items():
        for table in tables * (version < new_in):
            log.execute(f"CREATE {'' if for_good else 'TEMP'} TABLE {table}")
    if for_good and version < DECISIONS_FORMAT:
        log.execute(f"PRAGMA user_version = {DECISIONS_FORMAT}")
