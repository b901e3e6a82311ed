"""Summaries as text."""

from collections.abc import Mapping, Sequence

from ..pipeline.report.wording import (
    Record,
    fit_text,
    is_poor,
    is_provisional,
    is_scattered,
    prior_text,
    provisional_text,
    scatter_text,
    sign_of,
)


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def limit_text(result: Record) -> str:
    if (limit := result["limit"]) is None:
        return f"no limit: {result['no_limit']}"
    sign = sign_of(limit)
    return (
        f"{limit['parameter']} {sign} {limit['value']:.3f} +- {limit['monte_carlo_error']:.1g} "
        f"({limit['confidence']:.0%}), or {limit['symbol']} {sign} {10 ** limit['value']:.2g} "
        f"{limit['unit']}"
    )


def results_text(summaries: Mapping[str, Record]) -> str:
    """Each analysis in full, then all side by side if there are several."""
    parts = [_summary_text(name, summary) for name, summary in summaries.items()]
    if len(summaries) > 1:
        rows = [("analysis", "model", "data", "95% limit", "prior", "chi^2 / points")]
        for name, summary in summaries.items():
            limit, fit = summary["limit"], summary.get("fit")
            rows.append(
                (
                    name,
                    summary["model"],
                    " + ".join(summary["data"]),
                    f"{limit['parameter']} {sign_of(limit)} {limit['value']:.2f}"
                    if limit
                    else "none",
                    prior_text(limit) if limit else "",
                    f"{fit['chi_squared']:.1f} / {fit['points']}" if fit else "",
                )
            )
        parts.append(columns(rows))
    return "\n\n".join(parts)


def _summary_text(name: str, summary: Record) -> str:
    lines = [f"{name}, round {summary['round']}: {limit_text(summary)}"]
    if not summary["converged"]:
        return lines[0]
    if limit := summary["limit"]:
        if limit["cut_off_detected"]:
            low, high = summary["parameters"][limit["parameter"]]["interval_95"]
            lines.append(
                f"A cut-off is detected: {low:.2f} < {limit['parameter']} < {high:.2f} (95%)"
            )
        lines.append(f"Prior: {prior_text(limit)}")
    fit = summary["fit"]
    poor = f". A POOR FIT, with p = {fit['p_value']:.2g}" if is_poor(fit) else ""
    lines.append(f"Fit: {fit_text(fit)}{poor}")
    if is_provisional(fit):
        lines.append(provisional_text(fit))
    if is_scattered(fit):
        lines.append(scatter_text(fit))
    lines.append(f"Assumed: {'; '.join(summary['assumptions'])}")
    if summary["prior_cuts"]:
        lines.append(f"The training set cuts the prior: {'; '.join(summary['prior_cuts'])}")
    truth = summary["truth"]
    rows = [["parameter", "median", "95% interval", "truth" if truth else ""]]
    for parameter, marginal in summary["parameters"].items():
        interval = " to ".join(f"{end:.5g}" for end in marginal["interval_95"])
        true = f"{truth[parameter]:.5g}" if parameter in truth else ""
        rows.append([parameter, f"{marginal['median']:.5g}", interval, true])
    return "\n".join([*lines, columns(rows)] if summary["parameters"] else lines)
