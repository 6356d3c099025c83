"""Results stores from records that no job made, for benchmarks and tests."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from whatwhere.outputs.records import Job, Record, Skipped, Suspect
from whatwhere.outputs.rows import deflate
from whatwhere.outputs.store import FILE_NAME, StoreWriter
from whatwhere.runtime.atomic import replacing


def write_store(
    out: Path,
    job: Job,
    records: Iterable[Record],
    skipped: Iterable[Skipped] = (),
    suspects: Iterable[Suspect] = (),
) -> None:
    with (
        replacing(out / FILE_NAME) as partial,
        closing(StoreWriter(partial, job.classes, out)) as writer,
    ):
        for record in records:
            writer.add(record, deflate(record.result.candidates))
        writer.suspects += suspects
        writer.finish(job, list(skipped))
