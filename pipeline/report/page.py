"""The parts of a report, and writing them as one HTML page with its files beside it."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import jinja2
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from ..common.errors import DarkforestError
from ..common.files import read_json, replacing, write_json
from ..common.progress import tracked
from .style import paper_style, rendered

PAGE = "index.html"
_MANIFEST = "files.json"
#: Of the page, in which 8 pt type is as large as the captions.
_PIXELS_PER_INCH = 128
_TYPESET = {"chi^2": "χ²", "R^2": "R²", "^T ": "ᵀ", "^-1 ": "⁻¹", "sigma": "σ"}  # noqa: RUF001


@dataclass(frozen=True)
class Note:
    """A paragraph. Text in backticks is set as code."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Plate:
    """A figure, drawn when the page is written, and saved as `name`.pdf."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Listing:
    """Text to copy, folded away under its title."""

    title: str
    text: str


Block = Note | Plate | Table | Listing


@dataclass(frozen=True)
class Headline:
    """A result with all that must be quoted beside it. Only `Markup` is taken as HTML."""

    title: str
    statement: str
    detail: str = ""
    warnings: Sequence[str] = ()
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """The `lead` comes before the headlines. `files` go beside the page, under these names."""

    title: str
    subtitle: str
    lead: Sequence[Note | Table]
    headlines: Sequence[Headline]
    sections: Sequence[Section]
    files: Mapping[str, str] = field(default_factory=dict)


def typeset(text: str) -> str:
    """Our own words for the terminal, with their symbols. Never for what a user wrote."""
    for plain, symbol in _TYPESET.items():
        text = text.replace(plain, symbol)
    return text


def write_page(page: Page, folder: Path) -> list[str]:
    """Write everything, and remove what only an earlier report held. Returns the names written."""
    files = {name: text.encode() for name, text in page.files.items()}
    images: dict[str, dict[str, object]] = {}
    failures = {}
    plates = [each for part in page.sections for each in part.blocks if isinstance(each, Plate)]
    with paper_style():
        for plate in tracked(plates, "Figures"):
            try:
                figure = plate.draw()
            except DarkforestError as error:
                failures[plate.name] = str(error)
                continue
            pdf = files[f"{plate.name}.pdf"] = rendered(figure, "pdf")
            figure.set_layout_engine("none")  # it has been laid out once
            images[plate.name] = {
                "svg": base64.b64encode(rendered(figure, "svg")).decode(),
                "pdf": base64.b64encode(pdf).decode(),
                "width": round(figure.get_figwidth() * _PIXELS_PER_INCH),
                "number": len(images) + 1,
            }
    written = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    html = _template().render(page=page, images=images, failures=failures, written=written)
    files[PAGE] = html.encode(errors="replace")
    _replace_files(folder, files)
    return list(files)


def _replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """An outdated figure could end up in a paper. What the user has put here stays."""
    outdated = set((read_json(folder / _MANIFEST) or {}).get("files", ())) - files.keys()
    for path in list(folder.rglob("*")):
        if path.relative_to(folder).as_posix() in outdated:
            path.unlink()
    write_json(folder / _MANIFEST, {"files": sorted(files)})
    for name, content in files.items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(content)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["code"] = _with_code
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html.j2")


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
