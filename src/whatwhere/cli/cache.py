"""``whatwhere cache``."""

from collections import Counter
from typing import Annotated

import typer

from whatwhere.cli import options
from whatwhere.runtime.wording import counted, parse_size, size


def cache(
    trim: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Drop the least recently used, down to a size like 5GB."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Drop everything.")] = False,
    limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Set the size that jobs keep it under.")
    ] = None,
    folder: options.Cache = None,
) -> None:
    """Show the cache, or trim it. Whatever is dropped is computed again when it is needed."""
    from whatwhere.runtime.cache import Cache

    shelf = Cache.at(folder)
    sizes = [parse_size(text) for text in (trim, limit) if text is not None] + [0] * clear
    if limit is not None:
        shelf.set_limit(parse_size(limit))
    if sizes:
        print(f"Freed {size(shelf.trim(min(sizes)))}.")
    entries, held = Counter[str](), Counter[str]()
    for file in shelf.files():
        entries[file.stage] += 1
        held[file.stage] += file.size
    print(f"{shelf.folder}: {size(held.total())} of at most {size(shelf.limit)}")
    for stage, used in held.most_common():
        print(f"  {stage:<10}{size(used):>9} in {counted(entries[stage], 'entry', 'entries')}")
