"""Changes to a results folder that learn nothing and lose nothing: its model, and its threshold."""

from dataclasses import replace
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.jobs.export import export
from whatwhere.model.file import load_model, save_model
from whatwhere.outputs.folder import restaged
from whatwhere.outputs.origin import read_origin
from whatwhere.outputs.other_model import EARLIER, FILES, LATER, MODEL, copy_model, other_model
from whatwhere.outputs.store import FILE_NAME, Store, set_min_score
from whatwhere.results import check_min_score


def change_model(out: Path, name: str) -> None:
    """Let the results be those of the ``EARLIER`` or the ``LATER`` model, and keep the other."""
    if not (other := other_model(out)) or other.name != name:
        raise UsageError(f"{out} holds no {name}. Nothing was changed.")
    with restaged(out) as stage:
        copy_model(other, stage)
        copy_model(out, stage / (LATER if name == EARLIER else EARLIER))
    _export_again(out)


def move_threshold(out: Path, min_score: float | None) -> None:
    """Find objects from that score, in the results and with their model. None takes it back."""
    check_min_score(min_score)
    with Store(out) as store:
        is_label_job = store.job.kind == "label"
    with restaged(out) as stage:
        copy_model(out, stage, FILES if is_label_job else [FILE_NAME])
        if other := other_model(out):
            copy_model(other, stage / other.name)
        set_min_score(stage / FILE_NAME, min_score)
        if (stage / MODEL).is_file():
            save_model(replace(load_model(out / MODEL), min_score=min_score), stage / MODEL)
    _export_again(out)


def _export_again(out: Path) -> None:
    """The exports that ``label`` was asked for, as Learn does."""
    origin = read_origin(out)
    for name in origin.arguments.get("format", ()) if origin else ():
        export(out, out / name, format=name)
