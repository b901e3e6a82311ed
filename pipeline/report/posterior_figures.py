"""Figures of one analysis: its bound, its corner plot and its fit to the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ..common.arrays import Floats
from ..inference.prior import Quantity
from ..physics.parameters import COSMOLOGY
from .axes import padded, panels_by_redshift, redshift_colours, triangle
from .chains import getdist_samples
from .labels import exponent_of, quantity_label
from .results import Result
from .style import BLUE, GREEN, GREY, PURPLE, RED, literal, new_figure

TRUTH_STYLE: dict[str, Any] = {
    **{"marker": "*", "markersize": 7, "markeredgewidth": 0.5, "linestyle": "none"},
    **{"markerfacecolor": "white", "color": "black", "zorder": 5},
}
#: More than these make a corner plot illegible at the width of a page.
MOST_COLUMNS, MOST_REDSHIFTS = 8, 3
_SHARED = "0.3"


def marginal_figure(result: Result, name: str) -> Figure:
    """One parameter's posterior over the whole of its prior, with the limit if it has one."""
    prior, summary = result.posterior.prior, result.summary
    quantity = prior.quantities[prior.index[name]]
    figure, scale = new_figure(height_in=2.3), _scale(quantity)
    axes = figure.add_subplot(xlim=(quantity.low / scale, quantity.high / scale), ylim=(0, 1.08))
    x, density = _density(result, name)
    area = np.trapezoid(density, x)
    axes.plot(x / scale, density, color=BLUE, label="Posterior")
    axes.fill_between(x / scale, density, color=BLUE, alpha=0.15, lw=0)
    grid = np.linspace(quantity.low, quantity.high, 400)
    assumed = np.gradient(quantity.cumulative(grid), grid) * area
    axes.plot(grid / scale, assumed, "--", color=GREY, lw=0.9, label="Prior")
    if (limit := summary["limit"]) and limit["parameter"] == name:
        axes.axvline(limit["value"] / scale, color=RED, lw=0.9, label="95% limit")
    if name in summary["truth"]:
        axes.axvline(summary["truth"][name] / scale, color="black", ls=":", lw=0.9, label="Truth")
    axes.set(xlabel=_axis_label(quantity, result, with_z=True), ylabel="Relative probability")
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2, handlelength=1.6)
    return figure


def corner_columns(result: Result) -> tuple[list[list[Quantity]], list[float]]:
    """The quantities of each column, which are one parameter's, and the redshifts among them."""
    sampled = result.posterior.prior.sampled
    redshifts = sorted({each.z for each in sampled if each.z is not None})
    if len(redshifts) > MOST_REDSHIFTS:
        redshifts = [redshifts[0], redshifts[len(redshifts) // 2], redshifts[-1]]
    own = [parameter.name for parameter in result.posterior.model.parameters]
    columns: dict[str, list[Quantity]] = {}
    for each in sorted(
        sampled, key=lambda q: (q.name not in own, q.z is None, q.name not in COSMOLOGY)
    ):
        if each.z is None or each.z in redshifts:
            columns.setdefault(each.parameter, []).append(each)
    return list(columns.values())[:MOST_COLUMNS], redshifts


def corner_figure(result: Result) -> Figure:
    """GetDist's densities, with the redshifts laid over one another in colour."""
    (columns, redshifts), truth = corner_columns(result), result.summary["truth"]
    colours = {None: _SHARED if redshifts else BLUE} | dict(
        zip(redshifts, redshift_colours(len(redshifts)), strict=True)
    )
    labels = [_axis_label(column[0], result, with_z=False) for column in columns]
    limits = [_view(result, column) for column in columns]
    figure, panels = triangle(labels, ["", *labels[1:]], (limits, limits))
    for (row, column), axes in panels.items():
        for x in columns[column]:
            if row == column:
                values, density = _density(result, x.name)
                axes.plot(values / _scale(x), density, color=colours[x.z])
                axes.set(ylim=(0, 1.1), yticks=[])
                if x.name in truth:
                    axes.axvline(truth[x.name] / _scale(x), color=colours[x.z], ls=":", lw=0.8)
                continue
            for y in (y for y in columns[row] if None in (x.z, y.z) or x.z == y.z):
                colour, scales = colours[x.z or y.z], (_scale(x), _scale(y))
                draw_contours(axes, result, (x.name, y.name), colour, scales)
                if x.name in truth and y.name in truth:
                    star: dict[str, Any] = TRUTH_STYLE | {"color": colour, "markersize": 6}
                    axes.plot(truth[x.name] / scales[0], truth[y.name] / scales[1], **star)
    key: list[Any] = [Patch(color=colours[z], label=f"$z = {z:g}$") for z in redshifts]
    key += [Line2D([], [], label="Truth", **TRUTH_STYLE)] * bool(truth and len(columns) > 1)
    if key:
        figure.legend(handles=key, loc="upper right", fontsize=9, borderaxespad=1.2)
    return figure


def draw_contours(
    axes: Axes, result: Result, names: Sequence[str], colour: Any, scales: Sequence[float] = (1, 1)
) -> list[Any]:
    """Those that hold 68% and 95% of the posterior of two quantities."""
    density = _samples(result).get2DDensity(*(result.chain.names.index(name) for name in names))
    levels = sorted(density.getContourLevels([0.68, 0.95]))
    grid = density.x / scales[0], density.y / scales[1], density.P
    shades = [to_rgba(colour, 0.12), to_rgba(colour, 0.35)]
    return [
        axes.contourf(*grid, [*levels, 2 * density.P.max()], colors=shades),
        axes.contour(*grid, levels, colors=[colour], linewidths=0.6),
    ]


def fit_figure(result: Result) -> Figure:
    """The data and the prediction at the best sample, over the residuals, at each redshift."""
    prior, likelihood = result.posterior.prior, result.posterior.likelihood
    best = result.summary["fit"]["best_sample"]
    values = prior.expand(np.array([[best[each.name] for each in prior.sampled]]))
    model, model_error = (each[0] for each in likelihood.predict(values))
    k, data, error = likelihood.k, likelihood.p1d, np.sqrt(np.diag(likelihood.covariance))
    pulls, band = (data - model) / error, model_error / error
    redshifts, key = likelihood.theory.redshifts, {}
    figure, places = panels_by_redshift(len(redshifts), (1.8, 0.7))
    reach = 1.15 * max(2.2, abs(pulls).max())
    for (top, bottom), redshift in zip(places, redshifts, strict=True):
        top.sharex(bottom)
        for which, measured in enumerate(result.analyst.data):
            at = np.arange(len(k))[redshift.points]
            if not len(at := at[likelihood.owner[at] == which]):
                continue
            at, colour = at[np.argsort(k[at])], ("black", GREEN, PURPLE, RED)[which % 4]
            style: dict[str, Any] = {"color": colour, "marker": "osD^"[which % 4], "ls": "none"}
            style |= {"markersize": 2.5, "elinewidth": 0.7}
            weight = k[at] / np.pi
            key[which] = top.errorbar(k[at], weight * data[at], weight * error[at], **style)
            key[which].set_label(literal(measured.name))
            (line,) = top.plot(k[at], weight * model[at], color=BLUE)
            bottom.errorbar(k[at], pulls[at], 1, **style)
            shade = bottom.fill_between(k[at], -band[at], band[at], color=BLUE, alpha=0.2, lw=0)
        positive = (data[redshift.points] > 0).all()
        top.set(title=f"$z = {redshift.emulator.z:g}$", yscale="log" if positive else "linear")
        bottom.axhline(0, color=BLUE, lw=0.8)
        bottom.set(xscale="log", xlabel=r"$k\ [\mathrm{s/km}]$", ylim=(-reach, reach))
        bottom.yaxis.set_major_locator(MaxNLocator(4, integer=True, symmetric=True))
        top.tick_params(which="both", labelbottom=False)
        plain_log_ticks(top, bottom)
        if top.get_subplotspec().is_first_col():
            top.set_ylabel(r"$k\,P_F(k)/\pi$")
            bottom.set_ylabel(r"$\Delta P_F/\sigma$")
    handles = [*(key[which] for which in sorted(key)), line, shade]
    labels = [each.get_label() for each in handles[:-2]] + ["Best fit", "Emulator error"]
    figure.legend(handles, labels, loc="outside upper center", ncols=5 if len(places) > 1 else 3)
    figure.align_ylabels()
    return figure


def plain_log_ticks(*panels: Axes) -> None:
    """Label 0.02 and 0.05 too, on a logarithmic axis that spans few powers of ten."""
    for axis in (axis for axes in panels for axis in (axes.xaxis, axes.yaxis)):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < 150 * low:
            steps = (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 4, 6, 8)
            axis.set_major_locator(LogLocator(subs=(1, 3) if high > 30 * low else steps))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())


def _samples(result: Result) -> Any:
    ranges = tuple((each.low, each.high) for each in result.posterior.prior.sampled)
    return getdist_samples(result.chain, ranges)


def _density(result: Result, name: str) -> tuple[Floats, Floats]:
    density = _samples(result).get1DDensity(result.chain.names.index(name))
    return density.x, density.P / density.P.max()


def _scale(quantity: Quantity) -> float:
    return 10.0 ** exponent_of(quantity.low, quantity.high) if quantity.z is None else 1.0


def _axis_label(quantity: Quantity, result: Result, *, with_z: bool) -> str:
    label = quantity_label(quantity, result.posterior, with_z=with_z)
    return label.on_axis(round(np.log10(_scale(quantity))))


def _view(result: Result, column: Sequence[Quantity]) -> tuple[float, float]:
    """Somewhat more than the 95% intervals, and no more than the priors."""
    low, high = padded([result.summary["parameters"][q.name]["interval_95"] for q in column], 0.3)
    low, high = max(low, min(q.low for q in column)), min(high, max(q.high for q in column))
    return low / _scale(column[0]), high / _scale(column[0])
