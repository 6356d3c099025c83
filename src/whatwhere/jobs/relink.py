"""Points a results folder at pictures that have moved."""

from functools import cache, partial
from pathlib import Path

from whatwhere.data.dataset import Frame, Location, file_of
from whatwhere.data.listing import list_folder
from whatwhere.data.pictures import frame_digest
from whatwhere.data.suffixes import CLIPS, suffix_of
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.moved import write_moved
from whatwhere.outputs.same_pixels import is_unchanged
from whatwhere.outputs.store import Store
from whatwhere.outputs.whereabouts import digest_of
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed


def relink(out: AnyPath, pictures: AnyPath, *, progress: Progress | None = None) -> tuple[str, ...]:
    """Look for the job's missing pictures anywhere under the folder ``pictures``.

    They are known by their content, so they may have been renamed or sorted anew. A picture whose
    name has gone to another is missing too.

    Returns:
        The names of those that are still missing.
    """
    out, folder, progress = Path(out), Path(pictures).absolute(), progress or Progress()
    with Store(out) as store:
        located = [(record.entry, record.digest) for record in store.records()]
        earlier = {key: file_of(entry.path) for entry, key in located if key in store.moved}
    decisions, workers = Decisions(out), Workers(usable_cores())
    places = [(entry.path, digest) for entry, digest in located]
    checks = workers.map(partial(_is_in_place, decisions), places, light=True)
    in_place = progress.track(checks, "Checking", len(places))
    lost = [pair for pair, is_there in zip(located, in_place, strict=True) if not is_there]
    if not lost:
        progress.say(f"No picture of {out} is missing.")
        return ()
    paths = [folder / name for name in list_folder(folder).pictures]
    digests = workers.map(digest_of, paths, light=True)
    files = dict(zip(progress.track(digests, "Reading", len(paths)), paths, strict=True))
    clips = {digest: path for digest, path in files.items() if suffix_of(path) in CLIPS}

    @cache
    def frames_at(pts: int, pixel_aspect: float) -> dict[str, Path]:
        return {frame_digest(digest, pts, pixel_aspect): path for digest, path in clips.items()}

    found, missing = dict[str, Path](), list[str]()
    went_to: dict[Path, Path | None] = {}
    reviewed = decisions.pixels()
    for entry, digest in lost:
        if (old := file_of(entry.path)) not in went_to:
            frame = entry.path if isinstance(entry.path, Frame) else None
            among = frames_at(frame.pts, frame.pixel_aspect) if frame else files
            went_to[old] = among.get(digest)
        if not went_to[old] and digest in reviewed and not isinstance(entry.path, Frame):
            namesakes = (path for path in paths if path.name == old.name)
            went_to[old] = next((p for p in namesakes if is_unchanged(p, digest, decisions)), None)
        if new := went_to[old]:
            found[digest] = new
        else:
            missing.append(entry.name)
    if not found:
        raise WhatwhereError(
            f"{folder} has none of the missing pictures, such as {missing[0]}. They must be the "
            "same files, unchanged."
        )
    write_moved(out, earlier | found)
    progress.say(f"Found {counted(len(lost) - len(missing), 'picture')} in {folder}.")
    if missing:
        progress.warn(f"Still missing: {listed(missing, 3)}.")
    return tuple(missing)


def _is_in_place(decisions: Decisions, picture: tuple[Location, str]) -> bool:
    return is_unchanged(*picture, decisions)
