"""Writing a new campaign.yaml from a preset, with every setting and its meaning."""

import math
import textwrap
from collections.abc import Iterator
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from ..common.errors import InputError
from ..common.files import read_text, write_text
from ..inference.data.settings import MockSettings
from .config import config_of, merged, read_yaml
from .layout import Layout

_FOLDER = Path(str(files("darkforest.configs")))
_WIDTH = 100
_COMMENT_COLUMN = 34
#: Written one entry to a line.
_LISTINGS = ("inputs", "analyses", "priors")


def create_campaign(root: Path, preset: str, *, scheduler: str) -> bool:
    """Write campaign.yaml. Return False if exactly that file is there already."""
    text, path = preset_text(preset, scheduler=scheduler), Layout(root).config
    if path.exists():
        if read_text(path) == text:
            return False
        raise InputError(f"{path} exists already. Edit it, or name a new folder.")
    write_text(path, text)
    return True


def preset_text(preset: str, *, scheduler: str) -> str:
    content = merged(_content(preset), {"scheduler": {"kind": scheduler}})
    lines = read_text(_FOLDER / f"{preset}.yaml").splitlines()
    heading = takewhile(lambda line: line.startswith("#"), lines)
    config = config_of(content)
    return "\n".join([*heading, *_block(config, depth=0, unused=config.unused)]) + "\n"


def _content(preset: str) -> dict[str, Any]:
    content = read_yaml(_FOLDER / f"{preset}.yaml")
    return merged(_content(content.pop("based_on")), content) if "based_on" in content else content


def _block(
    settings: BaseModel | dict[str, Any], *, depth: int, unused: tuple[str, ...]
) -> Iterator[str]:
    indent = "  " * depth
    fields = type(settings).model_fields if isinstance(settings, BaseModel) else {}
    for name, value in (item for item in dict(settings).items() if item[0] not in unused):
        comment = (fields[name].description or "") if fields else ""
        nested = isinstance(value, BaseModel) and name != "model"
        if (nested and (fields or depth < 2)) or (name in _LISTINGS and value):
            yield from [""] * (depth == 0)
            yield from _commented(f"{indent}{name}:", comment, indent)
            yield from _block(value, depth=depth + 1, unused=unused)
        elif name == "data" and value[0].mock:
            yield from _commented(f"{indent}{name}:", comment, indent)
            block = yaml.safe_dump(
                _plain(value[0]), default_flow_style=None, sort_keys=False, width=_WIDTH
            )
            yield from textwrap.indent(block, f"{indent}  ").splitlines()
        else:
            value = value[0] if name == "data" else value
            yield from _commented(f"{indent}{name}: {inline(value)}", comment, indent)


def _commented(line: str, comment: str, indent: str) -> list[str]:
    beside = f"{line:{_COMMENT_COLUMN}}  # {comment}"
    if not comment or len(beside) <= _WIDTH:
        return [beside if comment else line]
    prefix = f"{indent}# "
    return [*textwrap.wrap(comment, _WIDTH, initial_indent=prefix, subsequent_indent=prefix), line]


def inline(value: Any) -> str:
    return yaml.safe_dump(
        [_plain(value)], default_flow_style=True, width=math.inf, sort_keys=False
    )[1:-2]


def _plain(value: Any) -> Any:
    """Models, data sets and priors are written with only the keys that they use."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        stated = {
            k: v for k, v in value if v != fields[k].default or isinstance(value, MockSettings)
        }
        kept = {k: v for k, v in value if k == "name" and v} | stated
        kept = {name: each for name, each in kept.items() if each is not None}
        return kept["name"] if list(kept) == ["name"] else _plain(kept)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, Path) else value
