"""The table of constraints, in plain LaTeX that needs no package."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from .labels import Label, exponent_of, label_of, quantity_label, rounded
from .results import Result
from .wording import Record, flags, sign_of

TABLE = "constraints.tex"

_SPECIAL = {
    **{each: "\\" + each for each in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "-{}", "`": "`{}"},
}
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)")


def escaped(text: str) -> str:
    """`text` as LaTeX that prints it."""

    def character(each: str) -> str:
        if greek := _GREEK.fullmatch(unicodedata.name(each, "")):
            return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
        return _SPECIAL.get(each, each)

    return "".join(map(character, " ".join(text.split())))


def constraints_table(results: Sequence[Result]) -> str:
    """One column for each result, all of which have converged."""
    columns = [_column(each) for each in results]
    names = dict.fromkeys(name for column in columns for name in column[0])
    names |= dict.fromkeys(name for column in columns for name in column[1])
    cells = [own | rest for own, rest in columns]
    summaries = [each.summary for each in results]
    fits = [each["fit"] for each in summaries]
    groups = [
        [["Analysis", *(escaped(each.name) for each in results)]],
        [
            ["Model", *(escaped(each["model"]) for each in summaries)],
            ["Data", *(escaped(" + ".join(each["data"])) for each in summaries)],
        ],
        [[name, *(column.get(name, "--") for column in cells)] for name in names],
        [[r"$\chi^2$ / points", *(f"{f['chi_squared']:.1f} / {f['points']}" for f in fits)]],
    ]
    return _table(_caption(results), groups)


def inference_table(inferences: Mapping[str, Record]) -> str:
    """For each mock, its truth and a row from each analysis of a campaign on voids."""
    first = next(iter(inferences.values()))["mocks"]
    names = list(first[0]["parameters"])
    groups = [[["", *(_label(label_of(name)) for name in names)]]]
    for place, mock in enumerate(first):
        rows = [[f"Mock {mock['id']}", *(f"${mock['truth'][name]:g}$" for name in names)]]
        for analysis, record in inferences.items():
            found = record["mocks"][place]
            title = escaped(analysis) + " (not calibrated)" * bool(found["outside"])
            rows.append([title, *(_moments(found["parameters"][name]) for name in names)])
        groups.append(rows)
    caption = (
        "The true parameters of each mock, with their posterior means and standard deviations. "
        "A dash marks one that the voids do not constrain."
    )
    return _table(caption, groups)


def _table(caption: str, groups: Sequence[Sequence[Sequence[str]]]) -> str:
    """Groups of rows, with a rule between them."""
    rows = ["".join(" & ".join(row) + " \\\\\n" for row in group) for group in groups if group]
    return (
        "\\begin{table}\n\\centering\n\\renewcommand{\\arraystretch}{1.3}\n"
        f"\\caption{{{caption}}}\n\\label{{tab:constraints}}\n"
        f"\\begin{{tabular}}{{l{'c' * (len(groups[0][0]) - 1)}}}\n"
        + "\\hline\n".join(["", *rows, ""])
        + "\\end{tabular}\n\\end{table}\n"
    )


def _moments(found: Record) -> str:
    mean, sigma = rounded((found["mean"], found["sigma"]), found["sigma"])
    return f"${mean} \\pm {sigma}$" if found["constrained"] else "--"


def _column(result: Result) -> tuple[dict[str, str], dict[str, str]]:
    """The cells of the model's parameters and of the others, by the text of their rows."""
    summary, posterior = result.summary, result.posterior
    own, rest, limit = {}, {}, summary["limit"]
    bounded = posterior.model.limit and posterior.model.limit.parameter
    for quantity in posterior.prior.sampled:
        row = _label(quantity_label(quantity, posterior))
        cell = _interval(summary["parameters"][quantity.name])
        if quantity.name == bounded and not (limit and limit["cut_off_detected"]):
            cell = f"${sign_of(limit)} {limit['value']:.2f}$" if limit else "no limit"
        if any(quantity.name == each.name for each in posterior.model.parameters):
            own[row] = cell
        else:
            rest[row] = cell
    return own, rest


def _label(label: Label) -> str:
    return f"${label.tex}$" if label.symbol else f"\\texttt{{{escaped(label.name)}}}"


def _interval(marginal: Record) -> str:
    (low, high), median = marginal["interval_68"], marginal["median"]
    exponent = exponent_of(low, high)
    numbers = [each / 10.0**exponent for each in (median, high - median, median - low)]
    text = "{}^{{+{}}}_{{-{}}}".format(*rounded(numbers, min(numbers[1:])))
    return f"$({text})\\times10^{{{exponent}}}$" if exponent else f"${text}$"


def _caption(results: Sequence[Result]) -> str:
    """With each prior and caveat that a limit must not be quoted without."""
    sentences = [r"Medians with 68\% intervals, and one-sided 95\% limits."]
    for result in results:
        summary, notes = result.summary, []
        if limit := summary["limit"]:
            low, high = limit["prior_range"]
            flat_in = {"log": "the logarithm", "value": "the value", "inverse": "the inverse"}
            notes.append(
                f"a prior over $[{low:.4g}, {high:.4g}]$, {limit['prior_shape']} in "
                + flat_in[limit["prior_flat_in"]]
            )
        notes += flags(summary)
        if notes:
            sentences.append(f"\\textit{{{escaped(result.name)}}}: {'; '.join(notes)}.")
    return "\n".join(sentences)
