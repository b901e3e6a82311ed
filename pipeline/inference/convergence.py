"""The double lock of Rogers & Peiris (2021): stable posteriors, and little left to explore."""

from collections.abc import Mapping, Sequence
from typing import Any

from .settings import Tolerances


def verdict(
    summaries: Sequence[Mapping[str, Any]],
    exploration: float,
    tolerances: Tolerances,
    *,
    runs: Sequence[int],
) -> dict[str, Any]:
    """Judge the summaries of successive rounds, oldest first, all made under the same priors.

    `runs` holds the size of the training set in each.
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
        limits = [summary["limit"]["value"] for summary in recent if summary["limit"]]
        bounded = recent[-1]["limit"]["parameter"] if recent[-1]["limit"] else None
        if len(limits) == len(recent):
            limit_shift = max(limits) - min(limits)
            if limit_shift >= tolerances.limit_dex:
                unmet.append(f"the limit moved by {limit_shift:.3f} dex")
        elif limits:
            unmet.append("only some of the last rounds give a limit")
        shifts = {
            name: _shift([summary["parameters"].get(name) for summary in recent])
            for name in recent[-1]["parameters"]
            if name != bounded
        }
        if shifts:
            worst = max(shifts, key=shifts.__getitem__)
            marginal_shift = shifts[worst]
            if marginal_shift >= tolerances.marginals_sigma:
                unmet.append(f"{worst} moved by {marginal_shift:.2f} sigma")
    if exploration >= tolerances.exploration:
        unmet.append(f"the exploration term is {exploration:.3g}")
    return {
        "converged": not unmet,
        "unmet": unmet,
        "limit_shift_dex": limit_shift,
        "marginal_shift_sigma": marginal_shift,
        "exploration": exploration,
    }


def _shift(marginals: Sequence[Mapping[str, Any] | None]) -> float:
    """The furthest that the median or an end of the 68% interval moved, in the latest sigma."""
    present = [marginal for marginal in marginals if marginal]
    landmarks = zip(*([m["median"], *m["interval_68"]] for m in present), strict=True)
    return float(max(max(each) - min(each) for each in landmarks) / present[-1]["std"])
