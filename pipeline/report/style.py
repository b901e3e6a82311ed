"""One look for every figure: a journal's column widths, 8 pt serif type, colours safe for all eyes.

Build and render a figure inside `paper_style()`. Pass whatever a user wrote through `literal`.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from ..common.files import replacing

COLUMN_IN = 3.4
PAGE_IN = 7.0

# The palette of Okabe and Ito.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = COLOURS = (
    *("#0072B2", "#D55E00", "#009E73"),
    *("#E69F00", "#CC79A7", "#56B4E9"),
)
GREY = "#8C8C8C"

_STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",  # comes with matplotlib, and matches Times
    "mathtext.fontset": "stix",
    "font.size": 8,
    "axes.labelsize": 9,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "xtick.top": True,
    "ytick.right": True,
    **{f"{axis}tick.direction": "in" for axis in "xy"},
    **{f"{axis}tick.{kind}.width": 0.5 for axis in "xy" for kind in ("major", "minor")},
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "darkforest",
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Draw in the project's style, whatever the user's matplotlibrc says."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        yield


def new_figure(width_in: float = COLUMN_IN, height_in: float = 2.6) -> Figure:
    """An empty figure that needs neither pyplot nor a display."""
    return Figure(figsize=(width_in, height_in), layout="constrained")


def literal(text: str) -> str:
    """`text` as a label that matplotlib prints as it stands, never as mathematics."""
    return text.replace("$", r"\$")


def rendered(figure: Figure, kind: str) -> bytes:
    """The figure as a `pdf` or `svg` file, undated so that the same figure gives the same bytes."""
    buffer = io.BytesIO()
    undated = {"CreationDate" if kind == "pdf" else "Date": None}
    figure.savefig(buffer, format=kind, dpi=300, metadata=undated)
    return buffer.getvalue()


def save_pdf(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(rendered(figure, "pdf"))
