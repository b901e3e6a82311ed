"""Arrangements of axes, and colour scales, that several figures share."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .style import BLUE, COLOURS, COLUMN_IN, PAGE_IN, new_figure

_TRIANGLE_MARGIN_IN, _TRIANGLE_RIM_IN, _PANEL_IN = 0.68, 0.06, 1.25
_INITIAL, _ALONE = "0.68", "0.45"


def triangle(
    across: Sequence[str], down: Sequence[str], limits: Sequence[Sequence[tuple[float, float]]]
) -> tuple[Figure, dict[tuple[int, int], Axes]]:
    """Touching panels at (row, column <= row), with the `limits` of the columns and of the rows.

    They are placed by hand, since a layout engine takes seconds over so many.
    """
    count, frame = len(across), _TRIANGLE_MARGIN_IN + _TRIANGLE_RIM_IN
    side = min(max(count * _PANEL_IN + frame, COLUMN_IN), PAGE_IN)
    figure, panels = Figure(figsize=(side, side)), {}
    margin, size = _TRIANGLE_MARGIN_IN / side, (side - frame) / side / count
    for row in range(count):
        for column in range(row + 1):
            corner = (margin + column * size, margin + (count - 1 - row) * size)
            axes = panels[row, column] = figure.add_axes((*corner, size, size))
            axes.set(xlim=limits[0][column], ylim=limits[1][row])
            for axis in axes.xaxis, axes.yaxis:
                ends = np.array(axis.get_view_interval())
                inner = ends + np.ptp(ends) * np.array([0.08, -0.08])
                ticks = MaxNLocator(4 - (count > 6), steps=[1, 2, 4, 5, 10]).tick_values(*inner)
                axis.set_ticks([each for each in ticks if inner[0] <= each <= inner[1]])
            axes.tick_params(
                length=2.5, labelsize=7.5, labelbottom=row == count - 1, labelleft=column == 0
            )
            outside = -(_TRIANGLE_MARGIN_IN - 0.2) / side / size
            if row == count - 1:
                axes.tick_params(axis="x", labelrotation=45 * (count > 3))
                axes.set_xlabel(across[column])
                axes.xaxis.set_label_coords(0.5, outside * (0.9 if count > 3 else 0.55))
            if column == 0:
                axes.set_ylabel(down[row])
                axes.yaxis.set_label_coords(outside, 0.5)
    return figure, panels


def panels_by_redshift(count: int, heights_in: Sequence[float]) -> tuple[Figure, list[Any]]:
    """In rows of up to four, a stack of axes of these heights for each of `count` redshifts."""
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    figure = new_figure(PAGE_IN if count > 1 else COLUMN_IN, (sum(heights_in) + 0.6) * rows)
    grid = figure.subplots(
        rows * len(heights_in), columns, squeeze=False, height_ratios=[*heights_in] * rows
    )
    stacks = [stack for band in np.split(grid, rows) for stack in band.T]
    for axes in np.ravel(stacks[count:]):
        axes.remove()
    return figure, stacks[:count]


def padded(values: Any, share: float = 0.06) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    margin = share * (high - low or abs(high) or 1)
    return low - margin, high + margin


def redshift_colours(count: int) -> list[Any]:
    if count <= 4:
        return list(COLOURS[:count])
    return list(mpl.colormaps["viridis"](np.linspace(0, 0.9, count)))


def round_colours(rounds: Any) -> ScalarMappable:
    """Grey for the initial design, then from light to dark."""
    last = int(np.max(rounds))
    later = mpl.colormaps["viridis"](np.linspace(0.05, 0.8, last)[::-1])
    colours = ListedColormap([_INITIAL if last else _ALONE, *([BLUE] if last == 1 else later)])
    return ScalarMappable(BoundaryNorm(np.arange(last + 2) - 0.5, last + 1), colours)


def round_key(figure: Figure, colours: ScalarMappable, **where: Any) -> None:
    """A colour bar, if there is more than one round."""
    if colours.cmap.N > 1:
        ticks = MaxNLocator(9, integer=True)
        bar = figure.colorbar(colours, ticks=ticks, label="Round", **where)
        bar.ax.tick_params(which="both", length=0)
