"""Every file under a folder, each accounted for."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from whatwhere.data.dataset import MAX_PICTURES
from whatwhere.data.suffixes import DOCUMENTS, MEDIA, suffix_of, why_unread
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.staging import written_into
from whatwhere.runtime.wording import counted, listed

_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "eval", "test", "testing"})

# What macOS, Windows and Synology leave among people's pictures, besides names with a dot first.
_LITTER = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "Thumbs.db"}
_LITTER |= {"desktop.ini", "Icon\r"}
# These exports are class folders, so they are the data if they are what the user names.
SORTED_EXPORTS = ("export-folders", "export-crops")


@dataclass
class Listing:
    """Names are sorted, relative and with forward slashes.

    Attributes:
        pictures: Clips too.
        documents: Tables, text and other files that are no picture.
        skipped: Files that may be pictures and cannot be read, each with the reason.
        ours: The pictures that whatwhere itself exported.
    """

    pictures: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    ours: list[str] = field(default_factory=list)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was passed over, and is no loss."""
        kinds = {"no pictures": self.documents, "exported by whatwhere": self.ours}
        return tuple(passed_over(names, kind) for kind, names in kinds.items() if names)


def passed_over(names: list[str], kind: str) -> str:
    """The note on files that are not part of the data."""
    return f"Passed over {counted(len(names), 'file')} as {kind}: {listed(names, 3)}."


def is_split(name: str) -> bool:
    """Whether a folder is named like train, val or test, perhaps with a year after it."""
    return re.sub(r"20\d\d$", "", name.casefold()) in _SPLITS


def children(folder: Path) -> list[os.DirEntry[str]]:
    """What lies directly in a folder, sorted, with nothing hidden."""
    try:
        with os.scandir(folder) as listing:
            return sorted((c for c in listing if not is_litter(c.name)), key=lambda c: c.name)
    except OSError as error:
        raise WhatwhereError(f"{folder}: cannot be listed ({error.strerror}).") from error


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in a folder."""
    return [folder / child.name for child in children(folder) if _is_folder(child)]


def list_folder(root: Path, out: Path | None = None) -> Listing:
    """The files at any depth under ``root``. ``out`` is a results folder, even if still empty."""
    listing, written, fallback = Listing(), set[str](), list[str]()
    results: tuple[str, ...] = ()
    real_out = out.resolve() if out else None
    at_top = {
        name
        for kind, names in written_into(root).items()
        if kind.startswith(("export-", "results")) and kind not in SORTED_EXPORTS
        for name in names
    }
    for name, child, real in _walk(root):
        if real is not None:
            for names in written_into(root / name).values():
                written.update(f"{name}/{own}" for own in names)
            if real == real_out or os.path.exists(root / name / "results.sqlite"):  # noqa: PTH110
                results += (f"{name}/",)
        elif suffix_of(name) not in MEDIA:
            if name in written or name in at_top or name.startswith(results):
                continue
            if suffix_of(name) in DOCUMENTS and _is_file(child):
                listing.documents.append(name)
            elif os.path.exists(child):  # noqa: PTH110
                listing.skipped.append((name, why_unread(name)))
            else:
                listing.skipped.append((name, "a link that leads nowhere"))
        elif name in written:
            listing.ours.append(name)
        elif name.startswith(results):
            listing.skipped.append((name, "it lies in a results folder"))
        else:
            (fallback if name in at_top else listing.pictures).append(name)
        if len(listing.pictures) > MAX_PICTURES:
            raise WhatwhereError(f"{root}: more than {MAX_PICTURES:,} pictures. Split the job.")
    # An export is the data if there is nothing else.
    (listing.ours if listing.pictures else listing.pictures).extend(fallback)
    return listing


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str], Path | None]]:
    """Each name, depth first, with its real path if it is a folder.

    Links are followed, but never to a folder above themselves.
    """
    top = root.resolve()
    above, levels = {top, *top.parents}, [("", top, iter(children(root)))]
    while levels:
        prefix, parent, rest = levels[-1]
        if (child := next(rest, None)) is None:
            above.discard(levels.pop()[1])
        elif not _is_folder(child):
            yield prefix + child.name, child, None
        else:
            # Windows has junctions too, which are no symbolic links.
            may_lead_away = child.is_symlink() or os.name == "nt"
            real = Path(child).resolve() if may_lead_away else parent / child.name
            if real not in above:
                yield prefix + child.name, child, real
                above.add(real)
                levels.append((f"{prefix}{child.name}/", real, iter(children(Path(child)))))


def is_litter(name: str) -> bool:
    """Whether a system or a program left it there, and no person."""
    # Office keeps a file that starts with ~$ beside each one that is open. Arrays are our cache.
    return name.startswith((".", "~$")) or name in _LITTER or name.endswith(".arrays")


def _is_folder(child: os.DirEntry[str]) -> bool:
    """``DirEntry`` itself raises on a link that leads to itself."""
    return os.path.isdir(child) if child.is_symlink() else child.is_dir()  # noqa: PTH112


def _is_file(child: os.DirEntry[str]) -> bool:
    return os.path.isfile(child) if child.is_symlink() else child.is_file()  # noqa: PTH113
