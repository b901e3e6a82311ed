"""Optical depths in the layout of fake_spectra's save files."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from ..common.arrays import Singles
from ..common.errors import InputError
from ..common.files import replacing
from ..physics.background import expansion_rate
from ..simulation.snapshot import Header
from . import ranks
from .sightlines import Sightlines

_TAU = "tau/H/1/1215"
_EMPTY = ("colden", "density_weight_density", "num_important", "tau_obs", "temperature", "velocity")


def write_optical_depths(path: Path, tau: Singles, header: Header, lines: Sightlines) -> None:
    """Write each rank's share of the lines in turn, to a file that appears only when whole."""
    import h5py

    def create(stack: ExitStack) -> Path | None:
        if ranks.rank():
            return None
        temporary = stack.enter_context(replacing(path))
        cosmology = header.cosmology
        with h5py.File(temporary, "w") as file:
            file.create_group("Header").attrs.update(
                redshift=header.z,
                nbins=lines.pixels,
                hubble=cosmology.h,
                box=header.box_kpc_h,
                omegam=cosmology.omega_m,
                omegab=cosmology.omega_b,
                omegal=1 - cosmology.omega_m,
                Hz=100 * cosmology.h * expansion_rate(header.z, cosmology.omega_m),
                npart=header.counts,
                discarded=0,
            )
            file["spectra/cofm"] = lines.origins(header.box_kpc_h)
            file["spectra/axis"] = (lines.axes + 1).astype(np.int32)
            file.create_dataset(_TAU, (len(lines), lines.pixels), np.float64)
            for name in _EMPTY:
                file.create_group(name)
        return temporary

    def fill(temporary: Path | None, writer: int) -> None:
        if ranks.rank() == writer and len(tau):
            own = ranks.share(len(lines))
            with h5py.File(temporary, "r+") as file:
                file[_TAU][own.start : own.stop] = np.maximum(tau, 0)

    try:
        with ExitStack() as stack:
            temporary = ranks.from_each(partial(create, stack))[0]
            for writer in range(ranks.size()):
                ranks.from_each(partial(fill, temporary, writer))
            ranks.from_each(stack.close)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}. Choose another path.") from None
