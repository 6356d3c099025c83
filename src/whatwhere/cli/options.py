"""The arguments and options that several commands share."""

from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whatwhere.errors import UsageError
from whatwhere.runtime.signatures import F, spelling_out

Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="Class folders, a table (picture,labels), or COCO, VOC, YOLO or Camtrap DP data.",
    ),
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file, from train or label.")]

Method = Annotated[
    str, Option("--method", metavar="NAME", help="deep, milss, compositions or bag.")
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="A setting of the method; may be repeated. A wrong name lists the right ones.",
    ),
]
Backbone = Annotated[
    str | None,
    Option(
        "--backbone", metavar="NAME", help="For deep: a Hugging Face name or a folder of weights."
    ),
]
Device = Annotated[
    str | None, Option("--device", metavar="NAME", help="For deep: cpu, or cuda for a GPU.")
]
Background = Annotated[
    str | None,
    Option("--background", metavar="NAME", help="The folder whose pictures show no class."),
]
Unlabelled = Annotated[
    str | None,
    Option("--unlabelled", metavar="NAME", help="The folder whose pictures have no labels yet."),
]
Layout = Annotated[
    str | None,
    Option(
        "--layout",
        metavar="LEVELS",
        help="group/class or class/group: a folder level is the site or batch. For predict: group.",
    ),
]
PictureColumn = Annotated[
    str | None, Option("--picture-column", metavar="NAME", help="A table's column of file names.")
]
LabelColumn = Annotated[
    list[str] | None,
    Option("--label-column", metavar="NAME", help="A table's column of labels; may be repeated."),
]
ClassColumn = Annotated[
    list[str] | None,
    Option(
        "--class-column",
        metavar="NAME",
        help="A column that is itself a class, and holds 1 and 0 or counts; may be repeated.",
    ),
]
GroupColumn = Annotated[
    str | None,
    Option("--group-column", metavar="NAME", help="A table's column of sites or batches."),
]
LabelSeparator = Annotated[
    str | None,
    Option("--label-separator", metavar="SIGN", help="What parts several labels.  [default: ;]"),
]
Bursts = Annotated[
    str | None,
    Option(
        "--bursts",
        metavar="SECONDS",
        help="Pictures of a folder or group taken this close are one burst. Or a column's name.",
    ),
]
FrameRate = Annotated[
    float | None,
    Option("--frame-rate", metavar="N", help="Frames a second to take from clips.  [default: 2]"),
]
Examples = Annotated[
    list[Path] | None,
    Option(
        "--examples",
        metavar="FILE",
        help="COCO, VOC or YOLO boxes or masks for a few pictures of DATA, each outlined in full. "
        "Or a results folder that you have reviewed. May be repeated.",
    ),
]
Ignore = Annotated[
    str | None,
    Option(
        "--ignore",
        metavar="AREA",
        help="Margins such as bottom=8%, or a picture that is white where to ignore.",
    ),
]
Recall = Annotated[
    float | None,
    Option(
        "--recall",
        metavar="SHARE",
        help="Lower the thresholds to find this share of each class, such as 0.99.",
    ),
]
KeepExemplars = Annotated[
    bool,
    Option("--keep-exemplars", help="Keep crops of training pictures in the model, for explain."),
]
PixelSize = Annotated[
    str | None,
    Option(
        "--pixel-size",
        metavar="LENGTH",
        help="The side of a pixel, such as 0.05mm, for lengths, widths and areas in real units.",
    ),
]
Size = Annotated[
    list[str] | None,
    Option(
        "--size",
        metavar="CLASS=MIN:MAX",
        help="The lengths of a class that count, such as pit=0.5mm:3mm; may be repeated.",
    ),
]
Format = Annotated[
    list[str] | None,
    Option("--format", metavar="NAME", help="Also export to OUT/NAME; may be repeated."),
]
MinScore = Annotated[
    float | None,
    Option(
        "--min-score",
        metavar="SCORE",
        help="Count all objects from this score as found; 0 gives every candidate.  "
        "[default: the model decides]",
    ),
]
Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same answers.")]
Strict = Annotated[
    bool, Option("--strict", help="Stop at a file that cannot be read; do not skip it.")
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="How many cores to use.  [default: all]")
]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="A Dask scheduler, for the work on each picture."),
]
Cache = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help="The cache folder.  [default: the user's own]"),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]

_DATA_OPTIONS = {
    "background": Background,
    "unlabelled": Unlabelled,
    "layout": Layout,
    "picture_column": PictureColumn,
    "label_column": LabelColumn,
    "class_column": ClassColumn,
    "group_column": GroupColumn,
    "label_separator": LabelSeparator,
    "bursts": Bursts,
    "frame_rate": FrameRate,
}
OF_PICTURES = ("layout", "picture_column", "group_column", "bursts", "frame_rate")
"""The data options that need no labels."""


def with_data_options(*names: str) -> Callable[[F], F]:
    """Gives a command's ``**data_options`` their flags: those named, or else all."""
    keywords = (
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_DATA_OPTIONS[name])
        for name in names or _DATA_OPTIONS
    )
    return spelling_out(keywords, before="strict")


def settings(
    pairs: list[str] | None, backbone: str | None = None, device: str | None = None
) -> dict[str, object]:
    """What ``--set``, ``--backbone`` and ``--device`` say, by name."""
    chosen: dict[str, object] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {pair}.")
        chosen[name.strip()] = value
    places = {"backbone": backbone, "device": device}
    return chosen | {name: value for name, value in places.items() if value is not None}
