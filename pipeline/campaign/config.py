"""Reading campaign.yaml, with every mistake reported by its key."""

import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ..common.errors import InputError
from ..common.files import expanded, read_text
from ..common.limits import SETTINGS_BYTES, YAML_DEPTH, YAML_VALUES
from .settings import PROBES, BaseConfig, Site

Model = TypeVar("Model", bound=BaseModel)

_PROGRAMS = ("genic_binary", "gadget_binary")
_MOST_ERRORS = 2


def load_config(path: Path) -> BaseConfig:
    """The settings, with the site file applied and every path made absolute."""
    content = read_yaml(path)
    if str(probe := content.get("probe", "forest")) not in PROBES:
        raise InputError(f"{path}: probe is {probe!r}: it should be {' or '.join(PROBES)}.")
    config = validated(PROBES[probe], content, path)
    if (site_file := config.scheduler.site_file) is None:
        return config
    shared = validated(Site, read_yaml(site_file), site_file)
    site = merged(config.scheduler.model_dump(), shared.model_dump(exclude_unset=True))
    return config.model_copy(update={"scheduler": validated(Site, site, site_file)})


def config_of(content: Mapping[str, Any]) -> BaseConfig:
    """Settings that darkforest itself wrote: a preset, or those frozen with a job."""
    return PROBES[content.get("probe", "forest")].model_validate(content)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML would let the later of two equal keys win in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"the key {key.value} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _decimal(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 would read the time 2:00:00 as 7200, and the account 0123 as 83."""
    return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9]\d*)", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _decimal)


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, most_bytes=SETTINGS_BYTES)
    try:
        _require_within_limits(text, path)
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Correct it; indent with spaces."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. Write them as `key: value` lines.")
    return content


def _require_within_limits(text: str, path: Path) -> None:
    """From the parser's events, since loading recurses without limit and copies what is merged."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the values and levels that each stands for
    starts: list[tuple[str | None, int]] = []  # of the open collections
    deepest = [0]  # the level reached within each of those
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = (YAML_VALUES, 0)  # until it ends, it would hold itself
            starts.append((event.anchor, values))
            deepest.append(len(starts))
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), level = starts.pop(), deepest.pop()
            anchors[anchor] = (values - before, level - len(starts))
            deepest[-1] = max(deepest[-1], level)
        elif isinstance(event, yaml.AliasEvent):
            size, levels = anchors.get(event.anchor, (1, 0))
            values, deepest[-1] = values + size, max(deepest[-1], len(starts) + levels)
        values += isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if values > YAML_VALUES:
            raise InputError(f"{path} expands to over {YAML_VALUES:,} values. Remove its aliases.")
        if deepest[-1] > YAML_DEPTH:
            raise InputError(f"{path} is nested over {YAML_DEPTH} deep. Check its brackets.")


def validated(model: type[Model], content: Mapping[str, Any], source: Path) -> Model:
    """Relative paths are taken from the folder of `source`."""
    try:
        settings: Model = _anchored(model.model_validate(content), source.absolute().parent)
        return settings
    except ValidationError as error:
        # A union reports once for each of its members: our own message, or else the last, is best.
        by_key: dict[str, Any] = {}
        for fault in error.errors():
            key = ".".join(_keys(fault["loc"], content, model))
            if by_key.get(key, {}).get("type") != "value_error":
                by_key[key] = fault
        parents = {key.rpartition(".")[0] for key in by_key}
        faults = [(key, fault) for key, fault in by_key.items() if not key or key not in parents]
        lines = [f"{source}: {_explained(key, fault, model)}" for key, fault in faults]
        raise InputError("\n".join(lines[:_MOST_ERRORS])) from None


def _keys(location: tuple[int | str, ...], content: Any, model: type[BaseModel]) -> Iterator[str]:
    """The steps of an error's location that are in the file, not names of a union's members."""
    for step in location:
        names = {str(key): key for key in content} if isinstance(content, dict) else {}
        if str(step) in names:
            content = content[names[str(step)]]
        elif isinstance(content, list) and isinstance(step, int) and step < len(content):
            content = content[step]
        elif not (isinstance(content, dict) and step is location[-1] and step in _names(model)):
            continue
        yield str(step)


def _explained(key: str, fault: Any, model: type[BaseModel]) -> str:
    if fault["type"] == "extra_forbidden":
        name = str(fault["loc"][-1])
        close = difflib.get_close_matches(name, _names(model) - {name}, n=1)
        cure = f"Did you mean {close[0]}?" if close else "Remove it."
        if name in _names(model):
            cure = "It belongs in another section; check its indentation."
        return f"unknown key {key}. {cure}"
    if fault["type"] == "missing":
        return f"{key} is incomplete or missing. Add it."
    if fault["type"] == "value_error":
        message = fault["msg"].removeprefix("Value error, ")
        return f"{key}: {message}." if key else f"{message}."
    return f"{key} is {str(fault['input'])[:60]!r}: {fault['msg'].replace('Input', 'it', 1)}."


def _names(annotation: Any) -> set[str]:
    """Every key of a model and of the models within it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return set(fields).union(*(_names(field.annotation) for field in fields.values()))
    return set().union(*map(_names, get_args(annotation)))


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return folder / expanded(value)
    if isinstance(value, BaseModel):
        given = {name: getattr(value, name) for name in value.model_fields_set}
        for name in given.keys() & _PROGRAMS:
            if "/" in given[name]:
                given[name] = str(_anchored(Path(given[name]), folder))
        return value.model_copy(update=_anchored(given, folder))
    if isinstance(value, dict):
        return {key: _anchored(each, folder) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(_anchored(each, folder) for each in value)
    return value
