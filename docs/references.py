"""Writes configuration.md and commands.md from the settings and the commands: `make docs`."""

import inspect
import types
import typing
from pathlib import Path

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from darkforest.cli.main import main
from darkforest.pipeline.campaign.presets import inline
from darkforest.pipeline.campaign.settings import Config, VoidConfig

NOTICE = "<!-- Written by `make docs`. Edit the code that it describes, not this file. -->\n"

CONFIGURATION = """\
# Configuration

Every key of `campaign.yaml`. An unknown key is an error, and a relative path starts from the
campaign's folder. The defaults are those of a key that is left out; a [preset](campaign.md) may
write other values. `NAME` stands for a name of your own, and `[]` for each entry of a list. A model
or a data set may also be given by its name or path alone. See also [what a change
redoes](campaign.md#changing-settings).
"""

COMMANDS = """\
# Commands

`-h` or `--help` prints the same for each. Results go to stdout and progress to stderr. The exit
status is 0 when done, 1 on a failure and 2 for wrong usage or input.
"""

WORDS = {
    **{bool: "boolean", int: "integer", float: "number", str: "text", Path: "path"},
    **{types.NoneType: "null", typing.Any: "any"},
}
SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


def cell(text):
    """Markdown must not read anything into a description."""
    text = " ".join(text.split()).replace("|", r"\|")
    parts = text.split("`")
    parts[::2] = [
        part.replace("*", r"\*").replace("<=", "≤").replace(">=", "≥") for part in parts[::2]
    ]
    return "`".join(parts)


def configuration():
    described, parts = {}, [NOTICE, CONFIGURATION]

    def describe(model, path, title, level):
        described[model] = title
        rows, nested = [], []
        for name, field in model.model_fields.items():
            kind = type_words(field.annotation, field.metadata)
            kind = kind.removesuffix(" or null") if field.default is None else kind
            for inner, suffix in groups_in(field.annotation):
                if inner not in described:
                    where = f"{path}{name}{suffix}"
                    described[inner] = f"{where} (voids)" if where in described.values() else where
                    nested.append((inner, f"{where}.", described[inner]))
                anchor = "".join(c for c in described[inner] if c.isalnum() or c in "_- ")
                kind = kind.replace("GROUP", f"[group](#{anchor.lower().replace(' ', '-')})", 1)
            if not field.description:
                raise ValueError(f"{model.__name__}.{name} needs a description.")
            rows.append([f"`{name}`", kind, default_of(field), field.description])
        header = ["Key", "Takes", "Default", "Meaning"]
        parts.append(f"{'#' * level} {title}\n\n{table(header, rows)}")
        if level == 2:
            parts.append(inputs_of(model))
        for each in nested:
            describe(*each, 3)

    describe(Config, "", "A campaign on the forest", 2)
    describe(VoidConfig, "", "A campaign on voids", 2)
    return "\n".join(parts)


def inputs_of(config):
    rows = [
        [f"`{name}`", "{:g} to {:g}".format(*each.valid), f"{each.fiducial:g}", each.unit]
        for name, each in config.parameters.items()
    ]
    return table(["Under `inputs`", "Valid", "If left out", "Unit"], rows)


def is_group(annotation):
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def groups_in(annotation, suffix=""):
    """The groups of settings within a type, each with how it is reached."""
    if is_group(annotation):
        yield annotation, suffix
    suffix += {dict: ".NAME", tuple: "[]", list: "[]"}.get(typing.get_origin(annotation), "")
    for argument in typing.get_args(annotation):
        yield from groups_in(argument, suffix)


def type_words(annotation, metadata=()):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return type_words(arguments[0], [*metadata, *arguments[1:]])
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(type_words(each, metadata) for each in arguments))
    if origin is typing.Literal:
        return ", ".join(f"`{each}`" for each in arguments)
    if origin is dict:
        return f"{{{type_words(arguments[0])}: {type_words(arguments[1])}}}"
    if origin is tuple:
        return f"[{', '.join('...' if each is ... else type_words(each) for each in arguments)}]"
    if origin is list:
        return f"[{type_words(arguments[0])}, ...]"
    if is_group(annotation):
        return "GROUP"
    limits = [x for m in metadata for x in (m.metadata if isinstance(m, FieldInfo) else [m])]
    bounds = [
        f"{sign} {getattr(limit, name):.10g}"
        for limit in limits
        for name, sign in SIGNS.items()
        if hasattr(limit, name)
    ]
    return f"{WORDS[annotation]} {', '.join(bounds) * (annotation in (int, float))}".strip()


def default_of(field):
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if isinstance(default, BaseModel) else f"`{inline(default)}`"


def commands():
    return "\n".join([NOTICE, COMMANDS, *command_sections(main, "darkforest", None)])


def command_sections(command, name, parent):
    context = click.Context(command, parent, name, terminal_width=1000)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    text = inspect.cleandoc(command.help or "").replace("\b\n", "")
    section = f"## {context.command_path}\n\n`{usage}`\n\n{text}\n"
    records = (
        each.get_help_record(context) for each in command.params if isinstance(each, click.Option)
    )
    if rows := [
        [f"`{option.replace(' RANGE', '')}`", meaning] for option, meaning in filter(None, records)
    ]:
        section += "\n" + table(["Option", "Meaning"], rows)
    yield section
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from command_sections(inner, name, context)


PAGES = {"configuration.md": configuration, "commands.md": commands}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
