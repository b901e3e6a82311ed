"""The top of a void report: each inference, with its prior and how far to trust its errors."""

import math
from collections.abc import Iterator

from markupsafe import Markup
from scipy.special import chdtrc

from ..campaign.settings import VoidConfig
from ..campaign.survey import Round
from ..common.files import read_json
from .labels import rounded
from .page import Headline
from .wording import Record, id_ranges

_SYMBOLS = {
    "Omega_m": "&Omega;<sub>m</sub>",
    "Omega_b": "&Omega;<sub>b</sub>",
    "h": "<i>h</i>",
    "n_s": "<i>n</i><sub>s</sub>",
    "sigma_8": "&sigma;<sub>8</sub>",
}
#: Errors are too small if chance gives a held-out chi^2 as high less often than this.
_TOO_RARE = 0.01
_FEW_TESTS = 50


def void_headlines(config: VoidConfig, round_: Round, name: str, tested: Record) -> list[Headline]:
    """One for each mock; or one for the held-out test, if there is no inference."""
    scores, warnings = tested["parameters"], list(_calibration_warnings(tested))
    free = [parameter for parameter, score in scores.items() if not score["constrained"]]
    # As the runs were made, which an edit of campaign.yaml may contradict.
    box = (read_json(round_.training[0].paths.record) or {})["settings"]
    ranges = round_.design["inputs"]
    left_out = id_ranges(each.id for each in round_.left_out)
    engine = "the built-in solver" if box["engine"] == "builtin" else "MP-Gadget"
    facts = {
        "Prior": [
            "flat: " + ", ".join(f"{n} in [{ranges[n][0]:g}, {ranges[n][1]:g}]" for n in scores)
        ],
        "Unconstrained": [", ".join(free)] * bool(free),
        "Assumed": [
            f"{len(round_.training)} gravity-only runs of {box['particles']}^3 particles in "
            f"{box['box_mpc_h']:g} Mpc/h at z = {box['redshift']:g}, run with {engine}",
            f"{config.voids.tracers.kind} as the tracers of the voids",
            *[f"a training set without simulations {left_out}"] * bool(left_out),
        ],
    }
    title = f"{name}: the {tested['network']} network"
    if (inference := round_.record("infer", name)) is None:
        precision = [
            Markup("{} to &plusmn;{:.2g}").format(Markup(_SYMBOLS[parameter]), score["rmse"])
            for parameter, score in scores.items()
            if score["constrained"]
        ]
        detail = "The rms error on held-out simulations. No mock has an up-to-date inference."
        return [Headline(title, _listed(precision), detail, warnings, facts)]
    return [_of_mock(Headline(title, "", "", warnings, facts), mock) for mock in inference["mocks"]]


def _of_mock(common: Headline, mock: Record) -> Headline:
    found = {name: each for name, each in mock["parameters"].items() if each["constrained"]}
    values = [
        Markup("{} = {} &plusmn; {}").format(
            Markup(_SYMBOLS[name]), *rounded((each["mean"], each["sigma"]), each["sigma"])
        )
        for name, each in found.items()
    ]
    truth = ", ".join(f"{name} = {mock['truth'][name]:g}" for name in mock["parameters"])
    warnings = ["The catalogue is a mock, so this is a test or a forecast, not a measurement."]
    if mock["outside"]:
        warnings.append(
            f"NOT CALIBRATED: it lies far outside the training set ({mock['outside']})."
        )
    return Headline(
        f"{common.title}, on mock simulation {mock['id']}",
        _listed(values),
        "The posterior's mean and standard deviation." * bool(values),
        [*warnings, *common.warnings],
        {"Truth": [truth], **common.facts},
    )


def _listed(parts: list[Markup]) -> str:
    unbroken = (part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)
    return Markup(",\N{EN SPACE}").join(unbroken) or "No parameter is constrained"


def _calibration_warnings(tested: Record) -> Iterator[str]:
    count = tested["simulations"]
    for name, score in tested["parameters"].items():
        if score["constrained"] and chdtrc(count, count * score["chi2"]) < _TOO_RARE:
            yield (
                f"The error of {name} is too small: on held-out simulations, the truth lies "
                f"{math.sqrt(score['chi2']):.2f} times as far away as it claims."
            )
    if count < _FEW_TESTS:
        cure = " `training.cross_validate: true` tests on all." * (tested["folds"] == 1)
        yield f"Only {count} simulations were held out, so the errors are barely tested.{cure}"
