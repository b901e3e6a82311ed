"""The top of a forest report: each bound, with its prior and its caveats."""

import re

from markupsafe import Markup, escape

from .page import Headline, typeset
from .results import Result, why_not_sampled
from .wording import (
    Record,
    fit_text,
    is_coarse,
    is_poor,
    is_provisional,
    is_scattered,
    prior_text,
    provisional_text,
    scatter_text,
    sign_of,
)


def headline(result: Result) -> Headline:
    summary, limit = result.summary, result.summary["limit"]
    title = f"{result.name}: the {summary['model']} model, round {result.round.number}"
    facts = {
        "Prior": [f"{limit['parameter']} in {prior_text(limit)}"] if limit else [],
        "Data": [" + ".join(summary["data"])],
        "Fit": [typeset(fit_text(summary["fit"]))] if "fit" in summary else [],
        "Assumed": [each for each in summary["assumptions"] if not is_coarse(each)],
        "Fixed": [", ".join(f"{n} = {value:g}" for n, value in summary["fixed"].items())]
        * bool(summary["fixed"]),
        "The training set cuts the prior": summary["prior_cuts"],
    }
    if not limit:
        return Headline(title, "No limit", sentence(summary["no_limit"]), _warnings(result), facts)
    one_sided = (
        f"{limit['parameter']} {sign_of(limit)} {limit['value']:.3f}, with a Monte Carlo error of "
        f"{limit['monte_carlo_error']:.1g}"
    )
    statement, detail = bound_html(summary), f"One-sided 95% limit: {one_sided}."
    if limit["cut_off_detected"]:
        detail = (
            "A cut-off is detected, so quote this 95% interval. "
            f"The one-sided 95% limit is {one_sided}."
        )
    return Headline(title, statement, detail, _warnings(result), facts)


def bound_html(summary: Record) -> Markup:
    """The limit, or the interval of a detection, in the quantity's own unit."""
    limit = summary["limit"]
    symbol, unit = Markup("<i>{}</i>").format(_scripts(limit["symbol"])), _scripts(limit["unit"])
    if not limit["cut_off_detected"]:
        return Markup("{} {} {} {}").format(symbol, sign_of(limit), _power(limit["value"]), unit)
    low, high = summary["parameters"][limit["parameter"]]["interval_95"]
    ends = [_power(each, digits=2 + (high - low < 0.1)) for each in (low, high)]
    return Markup("{0} {3} &lt; {2} &lt; {1} {3}").format(*ends, symbol, unit)


def sentence(text: str) -> str:
    """Names of parameters keep their case."""
    first = text.partition(" ")[0]
    start = first.capitalize() if first in ("the", "every", "it", "one", "only") else first
    return f"{start}{text[len(first) :].rstrip('.')}."


def _warnings(result: Result) -> list[str]:
    summary, survey = result.summary, result.survey
    warnings = [f"{each}." for each in summary["assumptions"] if is_coarse(each)]
    if "mock data" in summary["assumptions"]:
        warnings.append("The data are a mock, so this is a test or a forecast, not a measurement.")
    if result.round is not survey.rounds[-1]:
        why = why_not_sampled(result.campaign, survey, result.name)
        warnings.append(f"This is not the latest round. {why}")
    if fit := summary.get("fit"):
        if is_poor(fit):
            warnings.append(f"A poor fit: p = {fit['p_value']:.2g}.")
        if is_provisional(fit):
            warnings.append(f"{typeset(provisional_text(fit))}.")
        if is_scattered(fit):
            warnings.append(f"{typeset(scatter_text(fit))}.")
    return warnings


def _scripts(text: str) -> Markup:
    """With the last letter of m_a lowered and the digit of cm^2 raised."""
    lowered = re.sub(r"^(\w)_(\w)$", r"\1<sub>\2</sub>", str(escape(text)))
    return Markup(re.sub(r"\^(-?\d+)", r"<sup>\1</sup>", re.sub("^sigma$", "&sigma;", lowered)))


def _power(log10: float, *, digits: int = 2) -> Markup:
    mantissa, exponent = f"{10**log10:.{digits - 1}e}".split("e")
    if -2 <= int(exponent) <= 2:
        return Markup(f"{float(f'{mantissa}e{exponent}'):.{max(digits - 1 - int(exponent), 0)}f}")
    return Markup(f"{mantissa} &times; 10<sup>{int(exponent)}</sup>".replace("-", "&minus;"))
