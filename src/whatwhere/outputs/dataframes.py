"""The tables of a results folder, for pandas."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from whatwhere.data import Entry
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.outputs.records import Record, Unread
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.outputs.tables import Table, counts_table, objects_table, pictures_table
from whatwhere.results import Result, Unreadable


def to_dataframe(results: Result | Iterable[Result | Unreadable], rows: str = "objects") -> Any:
    """A ``pandas.DataFrame`` of some results, such as those of ``Model.predict``.

    Args:
        rows: "objects", "pictures" or "counts", as in the files of those names in a results folder.
    """
    pictures, unread = list[Reviewed](), []
    for result in [results] if isinstance(results, Result | Unreadable) else results:
        if isinstance(result, Unreadable):
            unread.append(Unread(Entry(result.picture, Path(), None), result.error, len(pictures)))
        else:
            pictures.append(_alone(result))
    return dataframe(pictures, rows, unread)


def dataframe(pictures: Iterable[Reviewed], rows: str, unread: Sequence[Unread]) -> Any:
    """The table that ``rows`` names."""
    tables: dict[str, Callable[[Iterable[Reviewed]], Table]] = {
        "objects": objects_table,
        "pictures": partial(pictures_table, unread=unread),
        "counts": counts_table,
    }
    if rows not in tables:
        raise UsageError(f"rows is one of {', '.join(map(repr, tables))}, not {rows!r}.")
    try:
        import pandas
    except ImportError as error:
        raise WhatwhereError("A DataFrame needs pandas: pip install pandas.") from error
    header, cells = tables[rows](pictures)
    return pandas.DataFrame(list(cells), columns=header)


def _alone(result: Result) -> Reviewed:
    if not isinstance(result, Result):
        raise UsageError(f"to_dataframe takes results, and a {type(result).__name__} is none.")
    entry = Entry(result.picture, Path(result.path or ""), None, burst=result.burst)
    return Reviewed(Record(entry, "", result), result, None)
