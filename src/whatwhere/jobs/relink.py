"""Points a results folder at pictures that have moved."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from whatwhere.data.dataset import Frame, file_of
from whatwhere.data.listing import list_folder
from whatwhere.data.pictures import content_digest, frame_digest
from whatwhere.data.suffixes import CLIPS, suffix_of
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.outputs.moved import read_moved, write_moved
from whatwhere.outputs.store import Store
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed


def relink(out: AnyPath, pictures: AnyPath, *, progress: Progress | None = None) -> tuple[str, ...]:
    """Look for the job's missing pictures anywhere under the folder ``pictures``.

    They are known by their content, so they may have been renamed or sorted anew.

    Returns:
        The names of those that are still missing.
    """
    out, folder, progress = Path(out), Path(pictures).absolute(), progress or Progress()
    with Store(out) as store:
        located = ((record.entry, record.digest) for record in store.records())
        lost = [pair for pair in located if not os.path.exists(file_of(pair[0].path))]  # noqa: PTH110
    if not lost:
        progress.say(f"No picture of {out} is missing.")
        return ()
    paths = [folder / name for name in list_folder(folder).pictures]
    digests = Workers(usable_cores()).map(_digest, paths, light=True)
    files = dict(zip(progress.track(digests, "Reading", len(paths)), paths, strict=True))
    clips = {digest: path for digest, path in files.items() if suffix_of(path) in CLIPS}

    @cache
    def frames_at(pts: int) -> dict[str, Path]:
        return {frame_digest(digest, pts): path for digest, path in clips.items()}

    found, missing = dict[str, str](), list[str]()
    went_to: dict[Path, Path | None] = {}
    for entry, digest in lost:
        if (old := file_of(entry.path)) not in went_to:
            among = frames_at(entry.path.pts) if isinstance(entry.path, Frame) else files
            went_to[old] = among.get(digest)
        if new := went_to[old]:
            found[digest] = str(new)
        else:
            missing.append(entry.name)
    if not found:
        raise WhatwhereError(
            f"{folder} has none of the missing pictures, such as {missing[0]}. They must be the "
            "same files, unchanged."
        )
    write_moved(out, read_moved(out) | found)
    progress.say(f"Found {counted(len(lost) - len(missing), 'picture')} in {folder}.")
    if missing:
        progress.warn(f"Still missing: {listed(missing, 3)}.")
    return tuple(missing)


def _digest(path: Path) -> str:
    with suppress(PictureError):
        return content_digest(path)
    return ""
