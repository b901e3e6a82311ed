"""The centre, size and shape of each void, as VIDE defines them (Sutter et al. 2015)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Ints
from ..common.jit import jit
from .catalogue import INERTIA


def void_shapes(
    positions: Floats, volumes: Floats, box: float, first: Ints, counts: Ints, cores: Floats
) -> dict[str, NDArray[Any]]:
    """Columns for voids that each hold `counts` consecutive tracers from `first`.

    `volumes` are those of the tracers' cells, in units of the mean. A centre is the mean position,
    weighted by volume, of the images nearest to the core. The inertia tensor is unweighted, and
    the ellipticity is 1 - (J_min / J_max)^(1/4) of its eigenvalues.
    """
    centre, moments = cores.copy(), np.zeros((len(first), 3, 3))
    volume, radius, central = np.zeros((3, len(first)))
    _sum_members(positions, volumes, box, first, counts, centre, volume, radius, moments, central)
    inertia = np.trace(moments, axis1=1, axis2=2)[:, None, None] * np.eye(3) - moments
    lowest, _, highest = np.linalg.eigvalsh(inertia).T
    ratio = np.divide(abs(lowest), highest, out=np.ones(len(first)), where=highest > 0)
    return {
        **dict(zip("xyz", centre.T % box, strict=True)),
        "radius": radius,
        "ellipticity": 1 - ratio**0.25,
        "volume_norm": volume,
        "central_density": 64 * central / volume,
        **{name: inertia[:, i, j] for name, (i, j) in INERTIA.items()},
    }


@jit(_nrt=False)
def _sum_members(
    positions: Floats,
    volumes: Floats,
    box: float,
    first: Ints,
    counts: Ints,
    centre: Floats,
    volume: Floats,
    radius: Floats,
    moments: Floats,
    central: Floats,
) -> None:
    """Move each `centre` from the core, and fill the arrays after it. `central` counts the
    members within a quarter of the radius."""
    for void in range(len(first)):
        members = range(first[void], first[void] + counts[void])
        x = y = z = 0.0
        for member in members:
            offset, weight = _offset(positions, member, centre, void, box), volumes[member]
            x, y, z = x + weight * offset[0], y + weight * offset[1], z + weight * offset[2]
            volume[void] += weight
        for axis, total in enumerate((x, y, z)):
            centre[void, axis] += total / volume[void]
        radius[void] = box * (3 * volume[void] / (4 * np.pi * len(positions))) ** (1 / 3)
        for member in members:
            offset = _offset(positions, member, centre, void, box)
            central[void] += (
                offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2 < radius[void] ** 2 / 16
            )
            for i in range(3):
                for j in range(3):
                    moments[void, i, j] += offset[i] * offset[j]


@jit(_nrt=False)
def _offset(
    positions: Floats, member: int, centre: Floats, void: int, box: float
) -> tuple[float, float, float]:
    x = positions[member, 0] - centre[void, 0]
    y = positions[member, 1] - centre[void, 1]
    z = positions[member, 2] - centre[void, 2]
    return x - box * np.rint(x / box), y - box * np.rint(y / box), z - box * np.rint(z / box)
