"""What a bound rests on: the assumptions that go with it, and those too wrong to go on with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..inference.data.flux import FluxData
from ..inference.posterior import Posterior
from ..physics.background import OMEGA_B_H2, OMEGA_M_H2
from ..physics.parameters import COSMOLOGY, TRANSFER
from .settings import Config

#: The particle spacing in kpc/h times the largest k in s/km, as in Rogers & Peiris (2021).
MOST_SPACING_TIMES_K = 20 * 0.2


def coarseness(config: Config, data: Sequence[FluxData], run: Mapping[str, Any]) -> str | None:
    """Why runs of this box and particle number cannot be compared with these data, if so."""
    k_max = max((each.k.max() for each in data if not each.is_mock), default=0)
    box = run["box in Mpc/h"]
    spacing = 1000 * min(
        [box / run["particles"]]
        + [(each.box_mpc_h or box) / each.particles for each in config.calibration.better]
    )
    if spacing * k_max <= MOST_SPACING_TIMES_K * 1.001:
        return None
    return (
        f"particles {spacing:.3g} kpc/h apart resolve k only to "
        f"{MOST_SPACING_TIMES_K / spacing:.3g} s/km, and the data reach {k_max:.3g}"
    )


def require_resolved(
    config: Config, analysis: str, data: Sequence[FluxData], run: Mapping[str, Any] | None
) -> None:
    if (
        run
        and not config.analyses[analysis].allow_coarse
        and (why := coarseness(config, data, run))
    ):
        raise InputError(
            f"analyses.{analysis}: {why}. Use more particles, add a fine enough run to "
            "calibration.better, or cut the data with k_range."
        )


def assumptions(
    config: Config,
    analysis: str,
    data: Sequence[FluxData],
    training: Mapping[str, Any],
    posterior: Posterior,
) -> list[str]:
    notes = ["mock data"] if any(each.is_mock for each in data) else []
    notes += [f"the model of {posterior.model.reference}"] * bool(posterior.model.reference)
    if run := training.get("run"):
        builtin = run["code version"].startswith("darkforest")
        notes.append(
            f"2 x {run['particles']:g}^3 particles in {run['box in Mpc/h']:g} Mpc/h, run with "
            + ("the built-in solver" if builtin else f"MP-Gadget {run['code version']}")
        )
        if why := coarseness(config, data, run):
            notes.append(f"NOT CONVERGED IN RESOLUTION: {why}")
        notes.append("a uniform UV background")
    else:
        notes.append("an imported table of unknown resolution, box size and UV background")
    calibration = config.calibration
    for better in calibration.better:
        box = better.box_mpc_h or config.simulation.box_mpc_h
        notes.append(f"a correction to 2 x {better.particles}^3 particles in {box:g} Mpc/h")
    seeds = len(calibration.seeds) + 1
    notes.append(f"sample variance from {seeds} seeds" if seeds > 1 else "no sample variance")
    emulator = posterior.likelihood.theory.redshifts[0].emulator
    emulated = emulator.param_names
    if "omega_m" in emulated and "run" not in training:
        notes.append(f"Omega_m h^2 = {OMEGA_M_H2} and Omega_b h^2 = {OMEGA_B_H2} in that table")
    if posterior.model.limit and not _beta_was_simulated(
        posterior, emulator.coverage.bounds["beta"]
    ):
        notes.append(
            "a cut-off of a sharpness (beta) that no run has, so understated emulator errors"
        )
    if set(emulated) <= {*TRANSFER, *COSMOLOGY, "tau0"}:
        notes.append("one fixed thermal history" + " and mean flux" * ("tau0" not in emulated))
    if left_out := training.get("left_out"):
        notes.append(f"a training set without simulations {', '.join(left_out)}")
    return notes


def _beta_was_simulated(posterior: Posterior, simulated: tuple[float, float]) -> bool:
    values = posterior.prior.expand(posterior.scatter(200, np.random.default_rng(0)))
    beta = np.median(posterior.likelihood.theory.shape(values)[:, 1])
    return bool(0.95 * simulated[0] <= beta <= 1.05 * simulated[1])
