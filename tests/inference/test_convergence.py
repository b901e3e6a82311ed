import pytest

from darkforest.pipeline.inference.proposal.convergence import verdict
from darkforest.pipeline.inference.settings import Tolerances


def test_a_round_that_added_no_run_proves_nothing():
    summaries = [summary(-20)] * 3
    assert (
        "added no run"
        in verdict(summaries, 0, Tolerances(), runs=[50, 55, 55], edges={})["unmet"][0]
    )


def summary(limit, shift=0.0, *, error=0.0, samples=1e12):
    marginal = {"median": shift, "interval_68": [shift - 1, shift + 1], "std": 1.0}
    bound = limit and {"value": limit, "parameter": "log10_mass", "monte_carlo_error": error}
    return {
        "converged": True,
        "limit": bound,
        "parameters": {"T0": marginal},
        "effective_samples": samples,
    }


@pytest.mark.parametrize(
    ("summaries", "exploration", "unmet"),
    [
        ([summary(-21), summary(-20), summary(-20.04, 0.19), summary(-20.01)], 0.99, None),
        ([summary(-20)] * 2, 0.1, "it takes 3 rounds"),
        ([summary(-20), summary(-20.03), summary(-20.06)], 0.1, "limit moved by 0.060"),
        ([summary(-20), summary(-20, 0.21), summary(-20)], 0.1, "T0 moved by 0.21"),
        ([summary(-20, error=0.01), summary(-20.07, error=0.01), summary(-20.03)], 0.1, None),
        ([summary(-20, error=0.01), summary(-20.08, error=0.01), summary(-20.04)], 0.1, "by 0.052"),
        ([summary(-20, shift, samples=1000) for shift in (0, 0.3, 0)], 0.1, None),
        ([summary(-20, shift, samples=1000) for shift in (0, 0.4, 0)], 0.1, "T0 moved by 0.27"),
        ([summary(None), summary(-20), summary(-20)], 0.1, "only some"),
        ([summary(-20)] * 3, 1.01, "exploration term is 1.01"),
    ],
)
def test_both_locks_must_open(summaries, exploration, unmet):
    found = verdict(summaries, exploration, Tolerances(), runs=range(len(summaries)), edges={})
    assert found["converged"] == (unmet is None)
    assert [unmet in each for each in found["unmet"]] == [True] * bool(unmet)
