"""Where a job puts its results: checked before the work, and replaced only at its end."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from whatwhere.data import Dataset
from whatwhere.jobs.export import export
from whatwhere.jobs.following import remember_decided
from whatwhere.jobs.run import Run
from whatwhere.methods.registry import settings_of
from whatwhere.model.predictor import Predictor
from whatwhere.outputs.folder import check_folder, complete_folder, new_store
from whatwhere.outputs.formats.writers import format_named
from whatwhere.outputs.lapses import tell_lapses
from whatwhere.outputs.origin import FILE_NAME as ORIGIN
from whatwhere.outputs.records import Job, Tally
from whatwhere.outputs.store import StoreWriter
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.staging import check_replaceable


@dataclass(frozen=True)
class Destination:
    """A results folder that may be written.

    Attributes:
        kind: ``label``, ``predict`` or ``evaluate``.
        formats: Each is exported to a subfolder of its name.
    """

    out: Path
    kind: str
    formats: Sequence[str]

    @classmethod
    def of(cls, out: AnyPath, kind: str, formats: str | Iterable[str]) -> Self:
        formats = list(map(format_named, [formats] if isinstance(formats, str) else formats))
        check_folder(Path(out), kind)
        if kind == "label":
            check_replaceable(Path(out), "results", [ORIGIN])
        return cls(Path(out), kind, formats)

    @contextmanager
    def writing(
        self,
        predictor: Predictor,
        dataset: Dataset,
        run: Run,
        checked: Mapping[str, Tally] | None = None,
        *,
        timed: bool = True,
    ) -> Iterator[StoreWriter]:
        """Yield a store to add records to. Earlier results give way if the block ends well.

        Args:
            timed: The run did all the work, so its time is the job's.
        """
        with new_store(self.out, predictor.classes) as store:
            yield store
            thresholds = predictor.rule.thresholds.tolist()
            job = Job(
                kind=self.kind,
                method=predictor.method.name,
                classes=predictor.classes,
                root=dataset.root,
                thresholds=dict(zip(predictor.classes, thresholds, strict=True)),
                exclusive=predictor.rule.exclusive,
                settings=settings_of(predictor.method),
                seed=predictor.extractor.seed,
                scale=predictor.extractor.scale,
                notes=tuple(run.notes),
                seconds=time.monotonic() - run.started if timed else 0.0,
                calibrated=predictor.method.calibrated,
                treatments=predictor.treatments,
                checked=checked or {},
            )
            store.finish(job, run.skipped, dataset.entries)
            verdict, season = complete_folder(store.path.parent, self.out, predictor)
        if season:
            season.tell(run.progress)
        verdict.tell(run.progress)
        remember_decided(self.out)
        tell_lapses(self.out, run.progress)
        for name in self.formats:
            export(self.out, self.out / name, format=name, progress=run.progress)
