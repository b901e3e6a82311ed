"""The fake_spectra engine (Bird 2017)."""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ..common.arrays import Floats, Singles
from ..simulation.snapshot import (
    GAS,
    UNIT_LENGTH_CM,
    UNIT_MASS_G,
    UNIT_VELOCITY_CM_S,
    Snapshot,
)
from ..simulation.snapshot_files import creating_bigfile
from . import ranks
from .bands import pieces
from .gas import BLOCKS, CHUNK_PARTICLES, read_gas
from .sightlines import Sightlines
from .thermal import thermal_sums

#: The radius per smoothing length that fake_spectra uses, whatever the snapshot's kernel.
_FIXED_RADIUS = 0.5


def optical_depths(
    snapshot: Snapshot, lines: Sightlines, *, radius: float, threads: int
) -> tuple[Singles, list[Floats]]:
    """The optical depths of this rank's share of the lines, and every chunk's thermal sums."""
    chunks = pieces(ranks.share(snapshot.header.counts[GAS]), CHUNK_PARTICLES)
    sums = ranks.from_each(lambda: [thermal_sums(read_gas(snapshot, c), snapshot) for c in chunks])
    own = ranks.share(len(lines))
    tau = np.empty((len(own), lines.pixels), np.float32)

    def compute() -> None:
        from fake_spectra.spectra import Spectra

        if not own:
            return
        with (
            tempfile.TemporaryDirectory(prefix="darkforest-") as folder,
            redirect_stdout(sys.stderr),
            threadpool_limits(threads),
        ):
            _present(snapshot, Path(folder) / "PART_000", radius)
            spectra = Spectra(
                0,
                folder,
                lines.origins(snapshot.header.box_kpc_h)[own],
                lines.axes[own] + 1,
                nbins=lines.pixels,
                res=None,
                savedir=folder,
                reload_file=True,
                sf_neutral=False,
                kernel="cubic",
                quiet=True,
            )
            tau[:] = spectra.get_tau("H", 1, 1215)

    ranks.from_each(compute)
    return tau, [chunk for chunks in sums for chunk in chunks]


def _present(snapshot: Snapshot, path: Path, radius: float) -> None:
    """Put the gas at `path` as fake_spectra reads it rightly: a link if possible, else a copy."""
    header = snapshot.header
    if snapshot.is_plain_bigfile and header.kernel == "cubic" and radius == _FIXED_RADIUS:
        path.symlink_to(snapshot.path.resolve())
        return
    count = header.counts[GAS]
    attributes = {
        "Time": header.a,
        "BoxSize": header.box_kpc_h,
        "Omega0": header.cosmology.omega_m,
        "OmegaLambda": 1 - header.cosmology.omega_m,
        "OmegaBaryon": header.cosmology.omega_b,
        "HubbleParam": header.cosmology.h,
        "TotNumPart": np.array([count, 0, 0, 0, 0, 0]),
        "MassTable": np.array(header.masses),
        "UnitLength_in_cm": UNIT_LENGTH_CM,
        "UnitMass_in_g": UNIT_MASS_G,
        "UnitVelocity_in_cm_per_s": UNIT_VELOCITY_CM_S,
        "UsePeculiarVelocity": 1,
        "DensityKernel": 1,
    }
    with creating_bigfile(path, attributes) as copy:
        for block in BLOCKS:
            row = snapshot.read(GAS, block, 0, 1)
            factor = radius / _FIXED_RADIUS if block == "SmoothingLength" else 1.0
            with copy.create(f"0/{block}", (row.dtype, row.shape[1:]), count) as column:
                for chunk in pieces(range(count), CHUNK_PARTICLES):
                    values = snapshot.read(GAS, block, chunk.start, chunk.stop)
                    column.write(chunk.start, values * factor)
