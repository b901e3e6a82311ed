"""`transfer`: the shape of a dark matter model's transfer function."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..pipeline.common.errors import InputError
from .option_settings import settings_from

_UNITS = {"alpha": "Mpc/h", "k_half": "h/Mpc", "k_half_table": "h/Mpc", "k_max": "h/Mpc"}

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _model_options(command: Callable[..., None]) -> Callable[..., None]:
    h = click.option("--h", type=float, help="The Hubble parameter.  [default: 0.6686]")
    return h(_json_option(command))


@click.group()
def transfer() -> None:
    """Give a model's T(k) = [1 + (alpha k)^beta]^gamma, and k_half, where T^2 = 1/2."""


@transfer.command()
@click.option("--log10-mass", type=float, required=True, help="log10(m / eV), from -22 to -19.")
@_model_options
def ula(log10_mass: float, **options: Any) -> None:
    """Ultra-light axions."""
    _evaluate({"name": "ula"}, {"log10_mass": log10_mass}, **options)


@transfer.command()
@click.option("--mass-kev", type=float, required=True, help="The mass, from 0.5 to 100 keV.")
@click.option("--fit", type=click.Choice(["viel2005", "vogel2023"]), help="[default: viel2005]")
@click.option("--spin", type=click.Choice(["1/2", "3/2"]), help="3/2 needs --fit vogel2023.")
@click.option("--omega-dm", type=float, help="Omega of dark matter.  [default: 0.121324 / h^2]")
@_model_options
def wdm(mass_kev: float, fit: str | None, spin: str | None, **options: Any) -> None:
    """Thermal relics."""
    from ..pipeline.physics.models.thermal import MASS_RANGE_KEV

    _require("--mass-kev", mass_kev, *MASS_RANGE_KEV)
    model = {"name": "wdm", "fit": fit, "spin": spin}
    _evaluate(model, {"log10_mass": math.log10(mass_kev)}, **options)


@transfer.command()
@click.option("--mass-ev", type=float, required=True, help="The mass, from 1e4 to 1e11 eV.")
@click.option("--log10-sigma", type=float, required=True, help="log10(sigma / cm^2).")
@_model_options
def scattering(mass_ev: float, log10_sigma: float, **options: Any) -> None:
    """Dark matter that scatters off protons."""
    _evaluate({"name": "scattering", "mass_ev": mass_ev}, {"log10_sigma": log10_sigma}, **options)


@transfer.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--cdm", type=click.Path(path_type=Path), help="The same output for CDM.")
@click.option("--column", help="The column to fit, by name or counted from 1.")
@click.option("--quantity", type=click.Choice(["transfer", "power"]), help="T, or P or T^2.")
@click.option("--k-units", type=click.Choice(["h/Mpc", "1/Mpc"]), help="[default: h/Mpc]")
@click.option("--h", type=float, help="The Hubble parameter, for k in 1/Mpc.")
@click.option("--max-residual", type=float, help="The worst miss in T^2.  [default: 0.1]")
@_json_option
def fit(file: Path, as_json: bool, **options: Any) -> None:
    """Fit a table of T(k), up to the end of its first cut-off.

    FILE holds k and T(k) = sqrt(P / P_CDM). With --cdm, both files are transfer functions or
    power spectra from CLASS, CAMB or axionCAMB.
    """
    from dataclasses import asdict

    from ..pipeline.physics.models.curves import read_curve
    from ..pipeline.physics.models.fit import STEEPEST_GAMMA, fit_transfer
    from ..pipeline.physics.models.settings import CurveSettings

    settings = settings_from(CurveSettings, **options)
    curve = read_curve(file, settings)
    result = fit_transfer(curve)
    result.check(settings.max_residual, curve.source)
    click.echo(f"Read {curve.source}.", err=True)
    if result.gamma == STEEPEST_GAMMA:
        click.echo(f"The cut-off is so sharp that gamma was held at {result.gamma:g}.", err=True)
    _print(asdict(result), as_json)
    click.echo("Next: list such tables under `model: {name: table}` in campaign.yaml.", err=True)


def _evaluate(
    chosen: dict[str, Any],
    values: dict[str, float],
    *,
    as_json: bool,
    h: float | None,
    omega_dm: float | None = None,
) -> None:
    from ..pipeline.physics.background import OMEGA_B_H2, OMEGA_M_H2
    from ..pipeline.physics.models.base import FIDUCIAL_H
    from ..pipeline.physics.models.choose import load_model
    from ..pipeline.physics.models.settings import ModelSettings
    from ..pipeline.physics.transfer import half_power_wavenumber

    h = _require("--h", FIDUCIAL_H if h is None else h, 0.4, 1)
    omega_dm = (OMEGA_M_H2 - OMEGA_B_H2) / h**2 if omega_dm is None else omega_dm
    model = load_model(settings_from(ModelSettings, **chosen))
    shape = model.shape(values, h=h, omega_dm=_require("--omega-dm", omega_dm, 0.01, 1))[0]
    result = dict(zip(("alpha", "beta", "gamma"), shape.tolist(), strict=True))
    result |= {"k_half": float(half_power_wavenumber(*shape)), "h": h}
    _print(result | {"reference": model.reference}, as_json)
    click.echo(f"Next: set the model's name to {model.name} in campaign.yaml.", err=True)


def _require(option: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise InputError(f"{option} {value:g} is outside [{low:g}, {high:g}]. Choose one within.")
    return value


def _print(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result))
        return
    width = max(map(len, result))
    for key, value in result.items():
        text = value if isinstance(value, str) else f"{value:.6g} {_UNITS.get(key, '')}"
        click.echo(f"{key:{width}}  {text}".rstrip())
