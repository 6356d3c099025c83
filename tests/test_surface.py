"""The public surface is a promise. ``surface.txt`` may gain lines; none may change or go.

``python tests/test_surface.py`` prints the surface as it is now.
"""

import inspect
from pathlib import Path

import typer.main

import whatwhere
from whatwhere.cli import make_app
from whatwhere.methods.registry import METHODS, make_method, settings_of
from whatwhere.outputs.formats.writers import WRITERS

HERE = Path(__file__).parent
COMMANDS = typer.main.get_command(make_app()).commands


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def python_names():
    for name in whatwhere.__all__:
        thing = getattr(whatwhere, name)
        if not inspect.isclass(thing):
            yield f"whatwhere.{name}{signature(thing)}"
            continue
        made_by_users = name in ("Results", "MILBoost", "NKDA")
        yield f"whatwhere.{name}{signature(thing) if made_by_users else ''}"
        members = dict.fromkeys(inspect.get_annotations(thing)) | dict(vars(thing))
        for member, value in sorted(members.items()):
            if not member.startswith("_") and not member.endswith("_request"):
                is_method = inspect.isfunction(value) or isinstance(value, classmethod)
                call = signature(getattr(thing, member)) if is_method else ""
                yield f"whatwhere.{name}.{member}{call}"


def surface():
    yield from python_names()
    for name, command in COMMANDS.items():
        for parameter in command.params:
            flags = "/".join(parameter.opts + parameter.secondary_opts)
            default = "required" if parameter.required else parameter.default
            yield f"whatwhere {name} {flags}: {default}"
    for name in METHODS:
        yield from (
            f"--method {name} --set {setting}" for setting in settings_of(make_method(name))
        )
    yield from (f"--format {name}" for name in WRITERS)


def test_the_surface_is_the_promised_one():
    assert sorted(surface()) == sorted((HERE / "surface.txt").read_text().splitlines())


def test_the_reference_names_every_command_flag_and_function():
    reference = (HERE.parent / "docs" / "commands.md").read_text()
    flags = {o for c in COMMANDS.values() for p in c.params for o in p.opts if o.startswith("--")}
    names = [*(f"whatwhere {name}" for name in COMMANDS), *flags, *whatwhere.__all__]
    assert [name for name in names if name not in reference] == []


if __name__ == "__main__":
    print(*surface(), sep="\n")
