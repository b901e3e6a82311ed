"""Figures of the void probe. Call them, and render what they return, inside `paper_style()`."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator
from scipy.special import erfinv

from ..physics.parameters import VOID_INPUTS
from ..voids.learning.evaluation import Evaluation
from ..voids.learning.training_set import TrainingSet
from .style import BLUE, COLUMN_IN, GREY, PAGE_IN, literal, new_figure, paper_style, save_pdf

_MPC_H = r"[$h^{-1}\,$Mpc]"
_RADIUS_BINS = 17
_PANELS_ACROSS = 3


def properties_figure(training: TrainingSet) -> Figure:
    """Figure 1 of Wang et al. (2023): mean ellipticity and contrast by radius, over all voids.

    The bins span the central 99% of the radii, and the bars are errors of the mean.
    """
    radius, *others = training.voids.T
    low, high = np.quantile(radius, [0.005, 0.995])
    edges = np.linspace(low, high, _RADIUS_BINS + 1)
    count = np.histogram(radius, edges)[0]
    filled = count > 1
    figure = new_figure(COLUMN_IN, 3.8)
    panels = figure.subplots(2, sharex=True)
    labels = ("Ellipticity", "Density contrast")
    for axes, values, label in zip(panels, others, labels, strict=True):
        mean, square = (
            np.histogram(radius, edges, weights=values.astype(float) ** power)[0][filled]
            / count[filled]
            for power in (1, 2)
        )
        error = np.sqrt(np.maximum(square - mean**2, 0) / (count[filled] - 1))
        axes.errorbar((edges[1:] + edges[:-1])[filled] / 2, mean, error, fmt="o", elinewidth=0.8)
        axes.set_ylabel(label)
    panels[-1].set_xlabel(f"Void radius {_MPC_H}")
    return figure


def predictions_figure(evaluation: Evaluation) -> Figure:
    """Figure 5 of Wang et al. (2023): prediction against truth. Unconstrained panels are grey."""
    estimate, scores = evaluation.estimate, evaluation.scores()
    across = min(len(scores), _PANELS_ACROSS)
    down = -(-len(scores) // across)
    side_in = PAGE_IN / _PANELS_ACROSS
    figure = new_figure(max(across * side_in, COLUMN_IN), down * (side_in + 0.15))
    for column, (name, score) in enumerate(scores.items()):
        axes = figure.add_subplot(down, across, column + 1)
        truth = evaluation.truth[:, column]
        colour = BLUE if score["constrained"] else GREY
        points = (truth, estimate.mean[:, column])
        faint = min(0.7, 4 / np.sqrt(len(truth)))
        axes.errorbar(*points, estimate.sigma[:, column], fmt="none", c=colour, lw=0.5, alpha=faint)
        axes.plot(*points, "o", color=colour, markersize=1.8)
        _diagonal(axes, truth.min(), truth.max())
        axes.set(xlabel=f"True {_label(name)}", ylabel=f"Inferred {_label(name)}")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_title(_caption(score) if score["constrained"] else "Unconstrained", fontsize=8)
    return figure


def coverage_figure(evaluation: Evaluation) -> Figure:
    """How often the truth lies in each Gaussian interval. The band is the scatter by chance."""
    estimate = evaluation.estimate
    pulls = abs(estimate.mean - evaluation.truth) / estimate.sigma
    level = np.linspace(0, 1, 41)
    chance = np.sqrt(level * (1 - level) / len(pulls))
    figure = new_figure(COLUMN_IN, 3.0)
    axes = figure.subplots()
    axes.fill_between(level, level - 2 * chance, level + 2 * chance, color=GREY, alpha=0.25, lw=0)
    _diagonal(axes, 0, 1)
    for own, (name, score) in zip(pulls.T, evaluation.scores().items(), strict=True):
        if score["constrained"]:
            within = (own[:, None] < np.sqrt(2) * erfinv(level)).mean(axis=0)
            axes.plot(level, within, label=_label(name))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left")
    else:
        axes.set_title("No parameter is constrained")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Credibility", ylabel="Fraction of truths within")
    return figure


def slice_figure(training: TrainingSet) -> Figure:
    """The first simulation's voids, as spheres of their volume, cut by the middle of the box."""
    centres, (radius, _, contrast) = training.first_centres, training.catalogues[0].T
    periodic = "box_mpc_h" in training.conditions
    box = training.conditions["box_mpc_h"] if periodic else centres.max()
    squared = radius**2 - (centres[:, 2] - box / 2) ** 2
    cut = np.flatnonzero(squared > 0)
    cut = cut[np.argsort(-squared[cut])]
    steps = (-box, 0, box) if periodic else (0,)
    images = np.array([(x, y) for x in steps for y in steps])
    diameter = np.repeat(2 * np.sqrt(squared[cut]), len(images))
    figure = new_figure(COLUMN_IN, 2.8)
    axes = figure.subplots()
    discs = EllipseCollection(
        *(diameter, diameter, 0),
        units="xy",
        offsets=(centres[cut, None, :2] + images).reshape(-1, 2),
        offset_transform=axes.transData,
        array=np.repeat(contrast[cut], len(images)),
        norm=LogNorm(1, max(np.quantile(contrast, 0.99), 1.1)),
        cmap="viridis_r",
        edgecolors="white",
        linewidths=0.3,
    )
    axes.add_collection(discs)
    axes.set(xlim=(0, box), ylim=(0, box), aspect=1, xlabel=f"$x$ {_MPC_H}", ylabel=f"$y$ {_MPC_H}")
    axes.set_title(f"Simulation {training.sim_id[0]}, through the middle of the box")
    bar = figure.colorbar(discs, label="Density contrast", extend="max")
    bar.minorticks_off()
    bar.locator, bar.formatter = MaxNLocator(6), FormatStrFormatter("%g")
    return figure


def save_figures(training: TrainingSet, evaluation: Evaluation, folder: Path) -> list[Path]:
    """All four, as PDF."""
    with paper_style():
        figures = {
            folder / "void_properties.pdf": properties_figure(training),
            folder / "void_slice.pdf": slice_figure(training),
            folder / f"{evaluation.network}_predictions.pdf": predictions_figure(evaluation),
            folder / f"{evaluation.network}_coverage.pdf": coverage_figure(evaluation),
        }
        for path, figure in figures.items():
            save_pdf(figure, path)
    return list(figures)


def _label(name: str) -> str:
    return f"${VOID_INPUTS[name].label}$" if name in VOID_INPUTS else literal(name)


def _caption(score: dict[str, float | None]) -> str:
    styles = {
        "r2": "$R^2$ {:.2f}",
        "rmse": "RMSE {:.2g}",
        "relative_error": "error {:.1%}",
        "chi2": r"$\chi^2$ {:.2f}",
    }
    known = (style.format(score[key]) for key, style in styles.items() if score[key] is not None)
    return ", ".join(known)


def _diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], color="black", linewidth=0.6)
