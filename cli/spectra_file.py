"""`spectra --snapshot`: the flux power of one snapshot, with no campaign."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .option_settings import settings_from

if TYPE_CHECKING:
    from ..pipeline.forest.power import FluxPower

Command = TypeVar("Command", bound=Callable[..., Any])

#: Unless --modes is given, the modes reach at least this wavenumber, beyond that of any data.
_K_MAX_S_KM = 0.25

_POSITIVE = click.FloatRange(0, min_open=True)
_OPTIONS = (
    click.option(
        "--snapshot",
        type=click.Path(path_type=Path),
        help="Measure this bigfile folder or HDF5 file; the options below go with it.",
    ),
    click.option(
        "--sightlines",
        metavar="N|FILE",
        help="A number of random lines (32000), or a table of their two coordinates as fractions "
        "of the box.",
    ),
    click.option(
        "--tau0", type=float, multiple=True, help="A factor on tau_eff; may be repeated (1)."
    ),
    click.option("--engine", type=click.Choice(["native", "fake_spectra"]), help="(native)"),
    click.option("--axis", type=click.Choice(["x", "y", "z", "all"]), help="Line direction (x)."),
    click.option("--seed", type=click.IntRange(0), help="Places the random lines."),
    click.option("--pixel-km-s", type=_POSITIVE, help="Pixel width (1)."),
    click.option(
        "--modes", type=click.IntRange(1), help="Modes to keep (45, or more to reach 0.25 s/km)."
    ),
    click.option(
        "--rolling-mean-mpc-h", type=_POSITIVE, help="Divide the flux by a rolling mean this wide."
    ),
    click.option(
        "--save-tau",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the optical depths to this file, which fake_spectra opens.",
    ),
    click.option("--threads", type=click.IntRange(1), help="At most this many (all cores given)."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def FILE_OPTIONS(command: Command) -> Command:
    """Add the options that `measure_file` takes."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def measure_file(
    *,
    snapshot: Path,
    sightlines: str | None = None,
    tau0: tuple[float, ...] = (),
    save_tau: Path | None = None,
    threads: int | None = None,
    as_json: bool = False,
    **chosen: Any,
) -> None:
    """Measure and print. The other options are fields of SpectraSettings, or None for defaults."""

    from ..pipeline.forest import ranks
    from ..pipeline.forest.measure import measure_snapshot
    from ..pipeline.forest.settings import SpectraSettings
    from ..pipeline.forest.sightlines import box_km_s, read_fractions
    from ..pipeline.simulation.snapshot import open_snapshot

    fractions = None
    if sightlines is not None and sightlines.lstrip("+-").isdecimal():
        chosen["sightlines"] = sightlines
    elif sightlines is not None:
        fractions = read_fractions(Path(sightlines))
    settings = settings_from(SpectraSettings, **chosen)
    if chosen.get("modes") is None:
        length = box_km_s(open_snapshot(snapshot).header)
        wanted = max(settings.modes, math.ceil(_K_MAX_S_KM * length / (2 * math.pi)))
        modes = max(1, min(wanted, int(length / settings.pixel_km_s) // 2))
        settings = settings.model_copy(update={"modes": modes})

    cores = ranks.cores_per_rank()
    power = measure_snapshot(
        snapshot,
        settings,
        sightlines=fractions,
        tau0=tau0 or [1.0],
        threads=min(threads or cores, cores),
        save_tau=save_tau,
    )
    if ranks.rank() == 0:
        click.echo(json.dumps(_record(power), allow_nan=False) if as_json else _table(power))


def _record(power: "FluxPower") -> dict[str, Any]:
    names = {"T0": "T0_K", "p1d": "p1d_km_s", "p1d_error": "p1d_error_km_s"}
    return {
        names.get(name, name): value.tolist() if hasattr(value, "tolist") else value
        for name, value in vars(power).items()
    }


def _table(power: "FluxPower") -> str:
    lines = [
        f"# z = {power.z:.4g}, T0 = {power.T0:.0f} K, gamma_igm = {power.gamma_igm:.3f}, "
        f"raw mean flux = {power.mean_flux_raw:.4g}, {power.sightlines} sightlines",
        "# tau_scale = " + ", ".join(f"{scale:.5g}" for scale in power.tau_scale),
        "# k_s_km " + " ".join(f"p1d_km_s(tau0={t:g}) error(tau0={t:g})" for t in power.tau0),
    ]
    for k, values, errors in zip(power.k_s_km, power.p1d.T, power.p1d_error.T, strict=True):
        cells = (f"{value:.6e} {error:.2e}" for value, error in zip(values, errors, strict=True))
        lines.append(f"{k:.6e}  " + "  ".join(cells))
    return "\n".join(lines)
