"""The words for results, their scores and their caveats, shared by the terminal and the report."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

Record = Mapping[str, Any]

STALE = (
    "The stored result is stale: a setting or a file that it rests on has changed, so it is not "
    "shown. `darkforest run` renews it."
)
#: The heading and the format of each score.
EMULATOR_SCORES = {
    "rms_error": ("rms error", ".2%"),
    "max_error": ("largest", ".2%"),
    "pull_rms": ("rms pull", ".2f"),
    "within_1_sigma": ("in 1 sigma", ".0%"),
    "within_2_sigma": ("in 2 sigma", ".0%"),
    "covered": ("covered", ".0%"),
}
VOID_SCORES = {
    "r2": ("R^2", ".2f"),
    "rmse": ("RMSE", ".3g"),
    "relative_error": ("rel. error", ".1%"),
    "relative_sigma": ("rel. sigma", ".1%"),
    "chi2": ("chi^2", ".2f"),
    "within_1_sigma": ("in 1 sigma", ".0%"),
    "within_2_sigma": ("in 2 sigma", ".0%"),
}

_POOR_FIT = 0.01


def amount(value: float) -> str:
    """Of core-hours or gigabytes, with no exponent however large."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def score_cells(scores: Record, formats: Mapping[str, tuple[str, str]]) -> list[str]:
    return [
        "-" if scores[key] is None else format(scores[key], style)
        for key, (_, style) in formats.items()
    ]


def id_ranges(numbers: Iterable[int]) -> str:
    """As 3, 7-9."""
    groups = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def sign_of(limit: Record) -> str:
    return ">" if limit["side"] == "lower" else "<"


def prior_text(limit: Record) -> str:
    symbol = limit["symbol"]
    flat = {"log": f"log {symbol}", "value": symbol, "inverse": f"1/{symbol}"}
    low, high = limit["prior_range"]
    return f"[{low:.4g}, {high:.4g}], {limit['prior_shape']} in {flat[limit['prior_flat_in']]}"


def is_poor(fit: Record) -> bool:
    return fit["p_value"] is not None and fit["p_value"] < _POOR_FIT


def is_provisional(fit: Record) -> bool:
    return bool(fit["emulator_error_term"] > 1)


def fit_text(fit: Record) -> str:
    return (
        f"chi^2 = {fit['chi_squared']:.1f} for {fit['points']} points "
        f"({fit['chi_squared_without_emulator_error']:.1f} without the emulator's error)"
    )


def provisional_text(fit: Record) -> str:
    return (
        "Provisional: the emulator's error is not yet small beside the data's "
        f"(sigma^T C^-1 sigma = {fit['emulator_error_term']:.3g}), so more runs may move this"
    )


def is_coarse(assumption: str) -> bool:
    return assumption.startswith("NOT CONVERGED IN RESOLUTION")


def flags(summary: Record) -> list[str]:
    """A converged chain's gravest caveats, in the few words that fit a table."""
    raised = {
        "mock data": "mock data" in summary["assumptions"],
        "not converged in resolution": any(map(is_coarse, summary["assumptions"])),
        "provisional": is_provisional(summary["fit"]),
        "widened by the scatter of the runs": is_scattered(summary["fit"]),
        "a poor fit": is_poor(summary["fit"]),
    }
    return [words for words, holds in raised.items() if holds]


def is_scattered(fit: Record) -> bool:
    return bool(fit["scatter_term"] > 1)


def scatter_text(fit: Record) -> str:
    return (
        "The runs scatter about the emulator by more than the data's errors (sigma^T C^-1 sigma = "
        f"{fit['scatter_term']:.3g}). That widens the posterior, and more runs will not remove it"
    )


def direct_test_text(test: Record) -> str:
    if "skipped" in (result := test["result"]):
        return f"There is no limit to test directly: {result['skipped']}"
    return (
        f"Direct test: simulation {result['simulation']}, held out at {test['limit']['parameter']} "
        f"= {test['limit']['value']:.3f}, differs from the emulator by "
        f"{result['rms_difference']:.1%} rms. In the data's errors that is chi^2 = "
        f"{result['chi_squared']:.2g} for {result['points']} points, where the emulator expects "
        f"{result['expected']:.2g}"
        + ("" if result["covered"] else ". It lies outside what the training set covers")
    )
