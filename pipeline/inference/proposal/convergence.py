"""The double lock of Rogers & Peiris (2021): stable posteriors, and little left to explore."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from ..settings import Tolerances

#: A shift counts only by what it exceeds so many of its Monte Carlo errors.
_ALLOWANCE = 2
#: The error of a Gaussian's 16th percentile, in sigma, from one effective sample.
_QUANTILE_ERROR = 1.5


def verdict(
    summaries: Sequence[Mapping[str, Any]],
    exploration: float,
    tolerances: Tolerances,
    *,
    runs: Sequence[int],
    edges: Mapping[str, float],
) -> dict[str, Any]:
    """Judge the summaries of successive rounds, oldest first, all made under the same priors.

    `runs` holds the size of the training set in each, and `edges` the share of the posterior that
    one more run would add beyond each edge of the training set that must still be moved.
    """
    recent = summaries[-tolerances.rounds - 1 :]
    limit_shift = marginal_shift = None
    unmet = []
    if len(recent) <= tolerances.rounds:
        unmet.append(
            f"it takes {tolerances.rounds + 1} rounds to judge, and there are {len(recent)}"
        )
    elif not all(summary["converged"] for summary in recent):
        unmet.append("the chain of an earlier round has not converged")
    elif len(set(runs[-len(recent) :])) < len(recent):
        unmet.append("one of the last rounds added no run, so shows nothing")
    else:
        limits = [summary["limit"] for summary in recent if summary["limit"]]
        if len(limits) == len(recent):
            limit_shift = _shift([([each["value"]], each["monte_carlo_error"]) for each in limits])
            if limit_shift >= tolerances.limit_dex:
                unmet.append(f"the limit moved by {limit_shift:.3f} dex")
        elif limits:
            unmet.append("only some of the last rounds give a limit")
        bounded = recent[-1]["limit"]["parameter"] if recent[-1]["limit"] else None
        names = (name for name in recent[-1]["parameters"] if name != bounded)
        if shifts := {name: _marginal_shift(recent, name) for name in names}:
            worst = max(shifts, key=shifts.__getitem__)
            marginal_shift = shifts[worst]
            if marginal_shift >= tolerances.marginals_sigma:
                unmet.append(f"{worst} moved by {marginal_shift:.2f} sigma")
    if exploration >= tolerances.exploration:
        unmet.append(f"the exploration term is {exploration:.3g}")
    if edges:
        worst = max(edges, key=edges.__getitem__)
        unmet.append(f"one run would add {edges[worst]:.0%} of the posterior beyond {worst}")
    return {
        "converged": not unmet,
        "unmet": unmet,
        "limit_shift_dex": limit_shift,
        "marginal_shift_sigma": marginal_shift,
        "exploration": exploration,
        "movable_edges": dict(edges),
    }


def _marginal_shift(summaries: Sequence[Mapping[str, Any]], name: str) -> float:
    """Of the median or an end of the 68% interval, in the latest sigma."""
    sigma = summaries[-1]["parameters"][name]["std"]
    estimates = [
        (
            [marginal["median"], *marginal["interval_68"]],
            _QUANTILE_ERROR * marginal["std"] / math.sqrt(summary["effective_samples"]),
        )
        for summary in summaries
        if (marginal := summary["parameters"].get(name))
    ]
    return float(_shift(estimates) / sigma)


def _shift(estimates: Sequence[tuple[Sequence[float], float]]) -> float:
    """The furthest that any value moved between any two rounds, beyond their Monte Carlo error."""
    shifts = (
        abs(one - other) - _ALLOWANCE * math.hypot(error, other_error)
        for (values, error), (others, other_error) in combinations(estimates, 2)
        for one, other in zip(values, others, strict=True)
    )
    return max(0.0, *shifts, 0.0)
