"""A results folder, as its page tells of it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from whatwhere.data.dataset import file_of
from whatwhere.data.options import data_options_in
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.folder import MODEL, Results
from whatwhere.outputs.moved import FILE_NAME as MOVED
from whatwhere.outputs.origin import NO_MODEL, is_input, read_origin
from whatwhere.outputs.other_model import other_model
from whatwhere.outputs.records import Job
from whatwhere.outputs.report.page import PAGE
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.outputs.store import FILE_NAME as STORE
from whatwhere.outputs.store import Store
from whatwhere.outputs.verdict import JobVerdict, verdict_on
from whatwhere.outputs.whereabouts import exists
from whatwhere.workspace.boundary import Boundary
from whatwhere.workspace.preview import read_labelled, spread


@dataclass(frozen=True)
class Summary:
    """What a list of results says of one. ``job`` is None if the folder is damaged."""

    out: Path
    job: Job | None
    pictures: int
    written: datetime

    @classmethod
    def of(cls, out: Path) -> Self:
        written = datetime.fromtimestamp((out / STORE).stat().st_mtime)
        with suppress(WhatwhereError), RenamedStore(out) as store:
            return cls(out, store.job, len(store), written)
        return cls(out, None, 0, written)

    @property
    def has_learned(self) -> bool:
        return self.job is not None and self.job.method != NO_MODEL

    @property
    def has_model(self) -> bool:
        return self.has_learned and (self.out / MODEL).is_file()

    @property
    def has_other_model(self) -> bool:
        return other_model(self.out) is not None


@dataclass(frozen=True)
class Standing:
    """How good the results are, with the review and the audit so far.

    Attributes:
        samples: The places of a few pictures with objects, spread over the job and not its best.
    """

    verdict: JobVerdict
    objects: int
    reviewed: int
    skipped: int
    samples: list[int]

    @classmethod
    def of(cls, out: Path) -> Self:
        with RenamedStore(out) as store:
            assessment = Assessment.of(store, Decisions(out).all())
        return cls(
            verdict_on(assessment, Path("OUT")),
            assessment.total.objects,
            int((assessment.survey.vouched | assessment.survey.rejected).sum()),
            len(store.skipped),
            spread(np.unique(assessment.survey.objects["picture"]).tolist()),
        )


def bring_up_to_date(out: Path) -> None:
    """Write the report and the tables again, if anything was decided since."""
    if _written(Decisions(out).path) >= _written(out / PAGE):
        Results(out).refresh()


def answers_for(out: Path, root: Path) -> bool:
    """Whether a folder holds a model's answers for the pictures under ``root``."""
    job = Summary.of(out).job
    return job is not None and job.kind == "predict" and job.root.resolve() == root.resolve()


def check_pictures(out: Path, boundary: Boundary) -> None:
    """Fail if the results are of pictures outside, or if the folder's own files are links out."""
    boundary.check(out.iterdir())
    _check_pictures(out, boundary, _written(out / STORE), _written(out / MOVED))


def check_data(out: Path, boundary: Boundary) -> None:
    """Fail if reading the data of a ``label`` job again would lead outside."""
    if not (origin := read_origin(out)):
        return
    with Store(out) as store:
        inputs = {
            name: store.whereabouts.beside_pictures(path)
            for name, path in origin.paths.items()
            if is_input(name)
        }
    boundary.check(filter(exists, inputs.values()))
    if "data" in inputs and exists(inputs["data"]):
        read_labelled(inputs["data"], data_options_in(origin.arguments), boundary)


@lru_cache(64)
def _check_pictures(out: Path, boundary: Boundary, *stamps: int) -> None:
    with Store(out) as store:
        boundary.check(filter(exists, (file_of(each.entry.path) for each in store.records())))


def _written(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
