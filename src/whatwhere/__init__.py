"""Learns what is in pictures, and where, from picture-level labels alone.

The names below are the public interface. Each is imported on first use, so that the command
line starts without numpy. The functions get their arguments checked here.
"""

import importlib
from typing import TYPE_CHECKING

from whatwhere.version import __version__ as __version__

if TYPE_CHECKING:
    from whatwhere.algorithms.milboost.estimator import MILBoost as MILBoost
    from whatwhere.algorithms.nkda import NKDA as NKDA
    from whatwhere.errors import PictureError as PictureError
    from whatwhere.errors import UsageError as UsageError
    from whatwhere.errors import WhatwhereError as WhatwhereError
    from whatwhere.evaluation.metrics import Metrics as Metrics
    from whatwhere.jobs.compare import compare as compare
    from whatwhere.jobs.evaluate import evaluate as evaluate
    from whatwhere.jobs.export import Exported as Exported
    from whatwhere.jobs.export import export as export
    from whatwhere.jobs.label import label as label
    from whatwhere.jobs.onnx import export_onnx as export_onnx
    from whatwhere.jobs.predict import Model as Model
    from whatwhere.jobs.predict import load as load
    from whatwhere.jobs.relink import relink as relink
    from whatwhere.jobs.train import train as train
    from whatwhere.jobs.tune import tune as tune
    from whatwhere.outputs.comparison import Comparison as Comparison
    from whatwhere.outputs.dataframes import to_dataframe as to_dataframe
    from whatwhere.outputs.folder import Results as Results
    from whatwhere.results import Box as Box
    from whatwhere.results import Mask as Mask
    from whatwhere.results import Object as Object
    from whatwhere.results import Result as Result
    from whatwhere.results import Unreadable as Unreadable
    from whatwhere.runtime.progress import Progress as Progress
    from whatwhere.workspace.server import Workspace as Workspace
    from whatwhere.workspace.server import open as open

_HOMES = {
    "open": "workspace.server",
    "label": "jobs.label",
    "train": "jobs.train",
    "load": "jobs.predict",
    "evaluate": "jobs.evaluate",
    "tune": "jobs.tune",
    "compare": "jobs.compare",
    "export": "jobs.export",
    "export_onnx": "jobs.onnx",
    "relink": "jobs.relink",
    "to_dataframe": "outputs.dataframes",
    "Model": "jobs.predict",
    "Workspace": "workspace.server",
    "Results": "outputs.folder",
    "Metrics": "evaluation.metrics",
    "Comparison": "outputs.comparison",
    "Exported": "jobs.export",
    "Result": "results",
    "Unreadable": "results",
    "Object": "results",
    "Mask": "results",
    "Box": "results",
    "Progress": "runtime.progress",
    "MILBoost": "algorithms.milboost.estimator",
    "NKDA": "algorithms.nkda",
    "WhatwhereError": "errors",
    "UsageError": "errors",
    "PictureError": "errors",
}
# `from whatwhere import *` must not replace the built-in of that name.
__all__ = [name for name in _HOMES if name != "open"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'whatwhere' has no attribute {name!r}")
    public = getattr(importlib.import_module(f"whatwhere.{_HOMES[name]}"), name)
    if not isinstance(public, type):
        from whatwhere.runtime.arguments import checked

        public = checked(public)
        public.__module__ = __name__  # That is where pickle will look for it.
    return globals().setdefault(name, public)


def __dir__() -> list[str]:
    return list(_HOMES)
