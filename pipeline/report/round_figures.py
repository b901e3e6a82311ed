"""Figures of how far a campaign can be trusted: cross-validation, and convergence by round."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..emulator.validation import DataErrors, Validation
from ..inference.settings import Tolerances
from .axes import redshift_colours
from .posterior_figures import plain_log_ticks
from .style import BLUE, COLUMN_IN, GREY, PAGE_IN, RED, literal, new_figure

_PULL_REACH = 5


class Point(NamedTuple):
    """A round's value, which is not `current` if it was found under earlier settings."""

    round: int
    value: float
    error: float
    current: bool


def validation_figure(validation: Validation, data_errors: DataErrors | None) -> Figure:
    """The held-out errors against k, and their distribution in units of the emulator's sigma."""
    table, figure = validation.table, new_figure(PAGE_IN, 2.6)
    by_k, pulls = figure.subplots(1, 2, width_ratios=(1.4, 1))
    errors, colours = abs(validation.errors), redshift_colours(len(table.z))
    for index, colour in zip(np.argsort(table.z), colours, strict=True):
        z = table.z[index]
        typical, worst = 100 * np.quantile(errors[:, index], [0.68, 0.95], axis=0)
        by_k.plot(table.k, typical, color=colour, label=f"$z = {z:g}$")
        by_k.plot(
            table.k, worst, color=colour, lw=0.5, ls="--", alpha=1 if len(colours) < 5 else 0.4
        )
        if data_errors is not None:
            by_k.plot(table.k, 100 * data_errors(z, table.k), color=colour, lw=1.2, ls=":")
    by_k.plot([], [], color="black", label="68% of runs")
    by_k.plot([], [], color="black", lw=0.6, ls="--", label="95%")
    if data_errors is not None:
        by_k.plot([], [], color="black", lw=1.2, ls=":", label="Data's error")
    unit = literal(table.k_units)
    by_k.set(xscale="log", yscale="log", xlabel=f"$k$ [{unit}]", ylabel="Held-out error [%]")
    plain_log_ticks(by_k)
    figure.legend(loc="outside upper center", ncols=7, columnspacing=1.4)

    edges = np.linspace(-_PULL_REACH, _PULL_REACH, 41)
    counts = np.histogram(validation.pulls.clip(-_PULL_REACH, _PULL_REACH), edges)[0]
    pulls.stairs(counts / counts.sum() / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.5)
    x = np.linspace(-_PULL_REACH, _PULL_REACH, 200)
    pulls.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color="black", lw=0.8)
    pulls.set(xlabel=r"$(P_\mathrm{emulated} - P_\mathrm{simulated})/\sigma_\mathrm{emulator}$")
    pulls.set(ylabel="Density", xlim=(-_PULL_REACH, _PULL_REACH))
    return figure


def convergence_figure(
    limits: Sequence[Point], exploration: Sequence[Point], *, label: str, tolerances: Tolerances
) -> Figure:
    """The limit, whose axis has this `label`, and the exploration term; either may be empty."""
    count = bool(limits) + bool(exploration)
    figure = new_figure(COLUMN_IN, 0.6 + 1.45 * count)
    panels = figure.subplots(count, squeeze=False, sharex=True)[:, 0]
    if limits:
        _by_round(panels[0], limits)
        band = limits[-1].value + tolerances.limit_dex * np.array([-0.5, 0.5])
        panels[0].axhspan(*band, color=BLUE, alpha=0.12, lw=0)
        panels[0].set_ylabel(label)
    if exploration:
        _by_round(panels[-1], exploration)
        panels[-1].axhline(tolerances.exploration, color=RED, ls="--", lw=0.8)
        panels[-1].set(yscale="log", ylabel="Exploration term")
        plain_log_ticks(panels[-1])
    last = max(point.round for point in (*limits, *exploration))
    panels[-1].set(xlabel="Round", xlim=(-0.4, last + 0.4))
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.align_ylabels()
    return figure


def _by_round(axes: Axes, points: Sequence[Point]) -> None:
    for current, colour, face in ((False, GREY, "white"), (True, BLUE, BLUE)):
        if chosen := [point[:3] for point in points if point.current == current]:
            rounds, values, errors = np.transpose(chosen)
            axes.errorbar(rounds, values, errors, fmt="o-", color=colour, mfc=face, lw=0.8)
    axes.margins(y=0.15)
