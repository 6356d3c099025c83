"""The command line: arguments, progress and messages. The work is in ``whatwhere.jobs``.

A command is the function ``NAME`` in the module ``cli.NAME``. It imports its job only when it
runs, so that ``--help`` is quick.
"""

import importlib
import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from whatwhere import __version__
from whatwhere.errors import UsageError, WhatwhereError

COMMANDS = (
    "open",
    "label",
    "train",
    "predict",
    "evaluate",
    "tune",
    "compare",
    "explain",
    "segment",
    "export",
    "onnx",
    "audit",
    "review",
    "report",
    "relink",
    "demo",
    "cache",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"whatwhere {__version__}")
        raise typer.Exit


def _whatwhere(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn what is in pictures, and where, from picture-level labels alone.

    Try `whatwhere demo`, and then `whatwhere label DATA -o OUT` on your own pictures.
    Or do the whole job in your browser, with `whatwhere open`.
    """


def make_app() -> typer.Typer:
    """The application, with every command."""
    app = typer.Typer(
        name="whatwhere",
        callback=_whatwhere,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"whatwhere.cli.{name}"), name))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 for done, 1 for a job that could not be done, 2 for wrong usage."""
    # On Windows, output that goes to a file is in a code page that lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        make_app()(arguments, prog_name="whatwhere")
    except WhatwhereError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        _fail(f"{error.filename or 'A file could not be used'}: {error.strerror or error}.", 1)
    except MemoryError:
        _fail("Out of memory. Try fewer --jobs: the same command resumes from the cache.", 1)


def _fail(message: str, code: int) -> NoReturn:
    from whatwhere.cli.console import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(code)
