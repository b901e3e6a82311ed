"""Figures of the training runs: transfer functions, design and thermal states."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from scipy.spatial import ConvexHull, QhullError

from ..common.arrays import Bools, Floats
from ..inference.prior import name_at
from ..physics.parameters import TRANSFER
from ..physics.transfer import half_power_wavenumber, transfer_function
from .axes import padded, panels_by_redshift, round_colours, round_key, triangle
from .labels import exponent_of, label_of
from .posterior_figures import TRUTH_STYLE, draw_contours
from .results import Result
from .runs import Runs
from .style import COLUMN_IN, GREY, PAGE_IN, RED, new_figure

MOCK = "Mock"


def transfer_figure(runs: Runs, marked: Mapping[str, Floats]) -> Figure:
    """T(k) of every run, and of the `marked` (alpha, beta, gamma) under their legends."""
    shapes = np.column_stack([runs.inputs[name] for name in TRANSFER])
    halves = half_power_wavenumber(*np.vstack([shapes, *marked.values()]).T)
    low, high = np.quantile([*halves[np.isfinite(halves)]] or [10.0], [0.05, 0.95])
    k = np.geomspace(low / 6, high * 6, 300)
    figure, colours = new_figure(), round_colours(runs.round)
    axes = figure.add_subplot(xscale="log", xlim=k[[0, -1]], ylim=(-0.02, 1.04))
    _lines_by_round(axes, k, transfer_function(k, *shapes.T[:, :, None]), runs, colours)
    for legend, shape in marked.items():
        colour, dashes = ("black", "--") if legend == MOCK else (RED, "-")
        axes.plot(k, transfer_function(k, *shape), dashes, color=colour, label=legend)
    axes.set(xlabel=r"$k\ [h/\mathrm{Mpc}]$", ylabel="$T(k)$")
    if marked:
        figure.legend(loc="outside upper center", ncols=2)
    round_key(figure, colours, ax=axes, aspect=30, pad=0.02)
    return figure


def design_figure(runs: Runs, names: list[str]) -> Figure:
    """Every pair of these inputs; a single one is drawn against the round."""
    exponents = [exponent_of(*runs.inputs[name]) for name in names]
    columns = [runs.inputs[name] / 10.0**e for name, e in zip(names, exponents, strict=True)]
    labels = [label_of(name).on_axis(e) for name, e in zip(names, exponents, strict=True)]
    if len(names) == 1:
        columns, labels = [*columns, runs.round.astype(float)], [*labels, "Round"]
    limits = [padded(column) for column in columns]
    figure, panels = triangle(labels[:-1], labels[1:], (limits[:-1], limits[1:]))
    colours = round_colours(runs.round)
    for (row, column), axes in panels.items():
        _points_by_round(axes, columns[column], columns[row + 1], runs, colours, 9 - len(names) / 2)
    if len(names) == 1:
        panels[0, 0].yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    elif colours.cmap.N > 1 and len(names) == 2:
        round_key(figure, colours, ax=panels[0, 0], aspect=30)
    elif colours.cmap.N > 1:
        round_key(figure, colours, cax=figure.add_axes((0.68, 0.9, 0.27, 0.02)), location="bottom")
    return figure


def history_figure(runs: Runs, result: Result | None) -> Figure:
    """T0, gamma_igm and u0 of each run against redshift, under the posterior's intervals."""
    figure = new_figure(PAGE_IN if len(runs.thermal) > 1 else COLUMN_IN, 2.3)
    summary = result.summary if result else {"parameters": {}, "truth": {}}
    order, colours = np.argsort(runs.z), round_colours(runs.round)
    panels = figure.subplots(1, len(runs.thermal), squeeze=False)[0]
    for axes, (name, values) in zip(panels, runs.thermal.items(), strict=True):
        if len(runs.z) > 1:
            _lines_by_round(axes, runs.z[order], values[:, order], runs, colours)
        else:
            _points_by_round(axes, runs.z.repeat(len(values)), values[:, 0], runs, colours, 8)
        for z in runs.z:
            if marginal := summary["parameters"].get(name_at(name, z)):
                axes.plot([z, z], marginal["interval_95"], color=RED, lw=0.9)
                axes.plot([z, z], marginal["interval_68"], color=RED, lw=3, solid_capstyle="butt")
            if (truth := summary["truth"].get(name_at(name, z))) is not None:
                axes.plot(z, truth, **TRUTH_STYLE)
        axes.autoscale_view()
        axes.set(xlabel="$z$", ylabel=label_of(name).on_axis(), xlim=padded(runs.z))
    round_key(figure, colours, ax=list(panels), aspect=30, pad=0.015)
    return figure


def hull_figure(runs: Runs, result: Result | None) -> Figure:
    """The runs in the (T0, u0) plane at each redshift, with their hull and the posterior."""
    figure, places = panels_by_redshift(len(runs.z), [1.8])
    colours = round_colours(runs.round)
    for (axes,), index in zip(places, np.argsort(runs.z), strict=True):
        z = runs.z[index]
        points = np.column_stack([runs.thermal[name][:, index] for name in ("T0", "u0")])
        names = name_at("T0", z), name_at("u0", z)
        _outline(axes, points[runs.done], facecolor="none", edgecolor=GREY, ls=":")
        if result and result.posterior.prior.index.keys() >= set(names):
            inside = runs.done & _within_prior(points, names, result)
            inside &= runs.round <= result.round.number
            hull = _outline(axes, points[inside], facecolor="0.94", edgecolor=GREY)
            if result.summary["parameters"].keys() >= set(names):
                # Smoothing spreads the density past a wall that it does not know of.
                for contours in draw_contours(axes, result, names, RED) if hull else ():
                    contours.set_clip_path(hull)
            if result.summary["truth"].keys() >= set(names):
                axes.plot(*(result.summary["truth"][name] for name in names), **TRUTH_STYLE)
        _points_by_round(axes, points[:, 0], points[:, 1], runs, colours, 9)
        axes.set(xlim=padded(points[runs.done, 0]), ylim=padded(points[runs.done, 1]))
        axes.set(title=f"$z = {z:g}$", xlabel=label_of("T0").on_axis())
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if axes.get_subplotspec().is_first_col():
            axes.set_ylabel(label_of("u0").on_axis())
    round_key(figure, colours, ax=figure.axes, aspect=30, pad=0.015)
    return figure


def _within_prior(points: Floats, names: tuple[str, str], result: Result) -> Bools:
    """By those of the prior's inequalities that involve nothing but these two quantities."""
    prior = result.posterior.prior
    columns = [prior.index[name] for name in names]
    normals, offsets = prior.inequalities
    own = ~np.delete(normals, columns, axis=1).any(axis=1)
    return np.asarray((points @ normals[own][:, columns].T <= offsets[own]).all(axis=1))


def _outline(axes: Axes, points: Floats, **style: Any) -> Polygon | None:
    """Of the hull, unless the points span no area."""
    try:
        corners = points[ConvexHull(points, qhull_options="QbB").vertices]
    except (QhullError, ValueError):
        return None
    return axes.fill(*corners.T, lw=0.7, zorder=0, **style)[0]


def _lines_by_round(axes: Axes, x: Floats, y: Floats, runs: Runs, colours: Any) -> None:
    lines = LineCollection(
        list(np.stack(np.broadcast_arrays(x, y), axis=-1)),
        colors=colours.to_rgba(runs.round),
        linewidths=np.where(runs.round, 0.8, 0.45).tolist(),
        linestyles=["-" if done else ":" for done in runs.done],
        zorder=1,
    )
    axes.add_collection(lines)


def _points_by_round(
    axes: Axes, x: Floats, y: Floats, runs: Runs, colours: Any, size: float
) -> None:
    edges = colours.to_rgba(runs.round)
    faces = np.where(runs.done[:, None], edges, 0)
    axes.scatter(x, y, size, facecolors=faces, edgecolors=edges, linewidths=0.5, zorder=3)
