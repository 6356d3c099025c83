"""What a job keeps of a file. It is cached, so that a known file need not be decoded for it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.evaluation.near_duplicates import fingerprint
from whatwhere.jobs.stages import GLANCE, Stages, identify, source_digest
from whatwhere.pictures import Picture
from whatwhere.runtime.tensors import digest, digest_file


class Glance(NamedTuple):
    """The fields of ``Seen``, the reader's note, and the seconds taken unless it was cached."""

    content: str
    identity: str
    fingerprint: NDArray[np.uint16]
    note: str | None
    seconds: float | None = None


def glance_at(stages: Stages, paths: Sequence[Path]) -> list[Glance | str]:
    """Describe a batch of files, where need be. For one that cannot be read it gives the reason."""
    started = time.perf_counter()
    contents = [_content(path) for path in paths]
    known = [_recall(stages, content) if content else None for content in contents]
    read = [glance or stages.try_to_read(path) for glance, path in zip(known, paths, strict=True)]
    fresh = stages.prepare([picture for picture in read if isinstance(picture, Picture)])
    seconds = (time.perf_counter() - started) / fresh if fresh else None
    return [
        _remember(stages, content or digest_file(path), one)._replace(seconds=seconds)
        if isinstance(one, Picture)
        else one
        for path, content, one in zip(paths, contents, read, strict=True)
    ]


def _content(path: Path) -> str | None:
    """None leaves it to the picture reader to say what is wrong with the file."""
    try:
        return digest_file(path)
    except OSError:
        return None


def _recall(stages: Stages, content: str) -> Glance | None:
    if (kept := stages.cache.get(GLANCE, _key(stages, content))) is None:
        return None
    identity, note = (kept[name].tobytes().decode() for name in ("identity", "note"))
    if not stages.cache.has(*stages.entry(identity)):
        return None
    return Glance(content, identity, kept["fingerprint"], note or None)


def _remember(stages: Stages, content: str, picture: Picture) -> Glance:
    glance = Glance(content, identify(picture), fingerprint(picture.pixels), picture.note)
    texts = {"identity": glance.identity, "note": glance.note or ""}
    kept = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    stages.cache.put(
        GLANCE, _key(stages, glance.content), {"fingerprint": glance.fingerprint, **kept}
    )
    return glance


def _key(stages: Stages, content: str) -> str:
    ignored = stages.ignored.to_json() if stages.ignored else None
    return digest(source_digest(), stages.method.max_pixels, ignored, content)
