"""The words for a result's prior and its caveats, shared by the terminal and the report."""

from collections.abc import Mapping
from typing import Any

Record = Mapping[str, Any]

_POOR_FIT = 0.01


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
        "a poor fit": is_poor(summary["fit"]),
    }
    return [words for words, holds in raised.items() if holds]
