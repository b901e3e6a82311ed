"""A void campaign's inferences as text."""

from collections.abc import Mapping

from ..pipeline.report.wording import Record, id_ranges
from .results import columns


def inferences_text(inferences: Mapping[str, Record]) -> str:
    """For each analysis and each of its mocks, the posterior beside the truth."""
    return "\n\n".join(
        _mock_text(name, mock, record["left_out"])
        for name, record in inferences.items()
        for mock in record["mocks"]
    )


def _mock_text(analysis: str, mock: Record, left_out: list[int]) -> str:
    rows = [("parameter", "mean", "sigma", "truth", "")] + [
        (
            name,
            f"{found['mean']:.4g}",
            f"{found['sigma']:.2g}",
            f"{mock['truth'][name]:.4g}",
            "" if found["constrained"] else "unconstrained: this is the prior",
        )
        for name, found in mock["parameters"].items()
    ]
    without = f", trained without simulations {id_ranges(left_out)}" if left_out else ""
    lines = [f"{analysis}, on mock simulation {mock['id']}{without}:", columns(rows)]
    if mock["outside"]:
        lines.append(f"NOT CALIBRATED: it lies far outside the training set ({mock['outside']})")
    return "\n".join(lines)
