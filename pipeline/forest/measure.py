"""From a snapshot to its flux power and thermal state."""

import logging
import math
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats, Singles
from ..common.cores import machine_memory_bytes
from ..common.errors import InputError
from ..simulation.snapshot import Snapshot, open_snapshot
from . import external, native, ranks
from .bands import summed_over_bands
from .fourier import PowerSums
from .gas import radius_per_smoothing_length, require_gas
from .mean_flux import MAX_SCALE, Depths, depth_histogram
from .power import GRID_SIZES, INTERPOLATION_TOLERANCE, FluxPower, interpolation_error, tau0_grid
from .settings import SpectraSettings
from .sightlines import Sightlines, box_km_s, checked_fractions, random_fractions
from .tau_file import write_optical_depths
from .thermal import thermal_state

log = logging.getLogger(__name__)

_ENGINES = {"native": native.optical_depths, "fake_spectra": external.optical_depths}

#: Below these limits the flux differs from 1 by little more than its rounding. Above them the mean
#: flux is carried by a handful of pixels, if by any.
_MIN_TAU_EFF, _MAX_TAU_EFF = 1e-4, 30.0


def measure_snapshot(
    path: Path,
    settings: SpectraSettings,
    *,
    sightlines: Floats | None = None,
    tau0: ArrayLike | None = None,
    threads: int = 1,
    save_tau: Path | None = None,
) -> FluxPower:
    """Measure one snapshot. Under MPI every rank calls this, and each gets the result.

    `sightlines[line, 2]` replaces the settings' random lines by coordinates across the axis, as
    fractions of the box. `tau0` replaces the grid over `settings.tau0_range`. With `save_tau` the
    unscaled optical depths are written there for fake_spectra to open.
    """
    snapshot, radius = _open(path)
    if save_tau is not None and save_tau.resolve() == path.resolve():
        raise InputError(f"The optical depths would replace the snapshot {path}. Name a new file.")
    lines = _lines(snapshot, settings, sightlines)
    if tau0 is None:
        grids = [tau0_grid(*settings.tau0_range, count) for count in GRID_SIZES]
    else:
        grids = [np.array(tau0, float, ndmin=1)]
    _require_sensible(grids[0], snapshot, settings)

    tau, sums = _ENGINES[settings.engine](snapshot, lines, radius=radius, threads=threads)
    thermal = thermal_state(np.sum(sums, axis=0), snapshot)
    if (thermal.zero_temperature or thermal.zero_density) and ranks.rank() == 0:
        log.warning(
            "%s has %d gas particles at zero temperature and %d at zero density; "
            "they are left out of the thermal fit",
            *(path, thermal.zero_temperature, thermal.zero_density),
        )

    depths = Depths.from_histogram(summed_over_bands(depth_histogram, tau, threads))
    for grid in grids:
        tau_eff = grid * settings.tau_eff(snapshot.header.z)
        scales = np.array([_scale(depths, target, snapshot) for target in tau_eff])
        p1d, p1d_error = _power(tau, scales, np.exp(-tau_eff), snapshot, lines, settings, threads)
        if tau0 is not None or (error := interpolation_error(p1d)) < INTERPOLATION_TOLERANCE:
            break
    else:
        log.warning("%s: the weakest modes interpolate in tau0 only to about %.0e", path, error)
    if save_tau is not None:
        write_optical_depths(save_tau, tau, snapshot.header, lines)
    turns = 2 * np.pi * np.arange(1, settings.modes + 1)
    return FluxPower(
        z=snapshot.header.z,
        T0=thermal.T0,
        gamma_igm=thermal.gamma_igm,
        mean_flux_raw=depths.mean_flux(1.0),
        tau0=grid,
        tau_scale=scales,
        k_h_mpc=turns / (snapshot.header.box_kpc_h / 1e3),
        k_s_km=turns / lines.box_km_s,
        p1d=p1d,
        p1d_error=p1d_error,
        flux_pdf=np.array([depths.flux_pdf(scale) for scale in scales]),
        code_version=snapshot.header.code_version,
        sightlines=len(lines),
        zero_temperature=thermal.zero_temperature,
        zero_density=thermal.zero_density,
    )


def _open(path: Path) -> tuple[Snapshot, float]:
    """The checked snapshot and its radius per smoothing length; ranks fail together."""
    opened = []

    def check() -> float:
        opened.append(open_snapshot(path))
        require_gas(opened[0])
        return radius_per_smoothing_length(opened[0])

    radius = ranks.from_each(check)[0]
    return opened[0], radius


def _lines(snapshot: Snapshot, settings: SpectraSettings, given: Floats | None) -> Sightlines:
    length = box_km_s(snapshot.header)
    pixels = int(length / settings.pixel_km_s)
    if settings.modes > pixels // 2:
        raise InputError(
            f"modes is {settings.modes}, but the {length:.0f} km/s of {snapshot.path} "
            f"hold only {pixels // 2} with pixel_km_s = {settings.pixel_km_s:g}. "
            "Lower one of the two."
        )
    count = settings.sightlines if given is None else len(given)
    needed = pixels * (4 * count + 20 * settings.modes)
    if needed > machine_memory_bytes():
        raise InputError(
            f"{count} sightlines of {pixels} pixels and {settings.modes} modes need "
            f"{needed / 1e9:.0f} GB, more memory than this machine has. "
            "Lower sightlines or modes, or raise pixel_km_s."
        )
    window, least = settings.rolling_mean_mpc_h, 2 * snapshot.header.box_kpc_h / 1e3 / pixels
    if window is not None and window < least:
        raise InputError(
            f"rolling_mean_mpc_h is {window:g}, under two pixels of {snapshot.path}, which would "
            f"divide the flux by itself. Raise it above {least:.3g}."
        )
    fractions = random_fractions(count, seed=settings.seed) if given is None else given
    return Sightlines.through(
        snapshot.header,
        checked_fractions(fractions),
        axis=settings.axis,
        pixel_km_s=settings.pixel_km_s,
    )


def _require_sensible(tau0: Floats, snapshot: Snapshot, settings: SpectraSettings) -> None:
    tau_eff = tau0 * settings.tau_eff(snapshot.header.z)
    for factor, depth in zip(tau0, tau_eff, strict=True):
        if not _MIN_TAU_EFF <= depth <= _MAX_TAU_EFF:
            raise InputError(
                f"tau0 = {factor:g} asks for tau_eff = {depth:.3g} at z = {snapshot.header.z:.3g} "
                f"in {snapshot.path}, a mean flux that cannot be reached. Choose tau0 and the "
                f"tau_eff law so that {_MIN_TAU_EFF:g} <= tau_eff <= {_MAX_TAU_EFF:g}."
            )


def _scale(depths: Depths, tau_eff: float, snapshot: Snapshot) -> float:
    scale = depths.scale_for(tau_eff)
    if scale is None:
        raise InputError(
            f"The mean flux {math.exp(-tau_eff):.3g} cannot be reached in {snapshot.path}: "
            f"{MAX_SCALE:g} times its optical depths leave {depths.mean_flux(MAX_SCALE):.3g}. "
            "Check its NeutralHydrogenFraction, or lower tau0."
        )
    return scale


def _power(
    tau: Singles,
    scales: Floats,
    mean_fluxes: Floats,
    snapshot: Snapshot,
    lines: Sightlines,
    settings: SpectraSettings,
    threads: int,
) -> tuple[Floats, Floats]:
    """The mean over lines of L |delta_k|^2 / W(k)^2, and its standard error."""
    window = settings.rolling_mean_mpc_h
    window_boxes = window and 1e3 * window / snapshot.header.box_kpc_h
    sums = PowerSums(lines, settings.modes, window_boxes=window_boxes)
    moments = summed_over_bands(partial(sums, scales=scales, mean_fluxes=mean_fluxes), tau, threads)
    mean, mean_square = moments.swapaxes(0, 1) / len(lines)
    error = np.sqrt(np.maximum(mean_square - mean**2, 0) / max(len(lines) - 1, 1))
    per_window = lines.box_km_s / np.sinc(np.arange(1, settings.modes + 1) / lines.pixels) ** 2
    return mean * per_window, error * per_window
