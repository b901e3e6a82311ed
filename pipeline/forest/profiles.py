"""The Lyman-alpha profile of each absorber. Velocities are in pixels.

A Voigt profile is a Gaussian convolved with a Lorentzian, and the Lorentzian is the same for all
gas. So the Gaussian cores are added one by one, and each finished line is convolved once.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..common.jit import jit
from .gas import Singles
from .gaussian import LANES, add_gaussian

_WAVELENGTH_CM = 1215.67e-8
_OSCILLATOR_STRENGTH = 0.4164
_DECAY_RATE = 6.265e8

#: The cross-section integrated over velocity, (pi e^2 / m_e c) f lambda.
CROSS_SECTION_CM3_S = 0.026540 * _OSCILLATOR_STRENGTH * _WAVELENGTH_CM

#: The Lorentzian's half width.
DAMPING_KM_S = _DECAY_RATE * _WAVELENGTH_CM / (4 * math.pi) / 1e5

#: One crossing of a particle by a line. The impact parameter is in radii, and `depth` is the
#: optical depth, summed over pixels, of one radius of gas at the particle's density.
ABSORBER = np.dtype(
    [("line", np.uint32)]
    + [(n, np.float32) for n in ("centre", "radius", "impact_squared", "doppler_squared", "depth")]
)
Absorbers = NDArray[Any]

#: While the kernel's variance along the line is below these fractions of the thermal one, its
#: seven points give way to one Gaussian or two, with the same second and fourth moments.
_ONE_GAUSSIAN, _TWO_GAUSSIANS = 0.03, 0.33

#: A Doppler width below this many pixels is averaged over each pixel, not sampled at its middle.
_RESOLVED = 2.0

#: Around an optical depth above this, a single-precision FFT would blur the damping wing.
_DAMPED = 1e4


def blank_spectra(lines: int, pixels: int) -> Singles:
    """Zeros in rows that begin on a cache line and are padded as `add_cores` needs."""
    padded = -(-pixels // LANES) * LANES
    memory = np.zeros(lines * padded + LANES, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + lines * padded].reshape(lines, padded)


@jit(inline="always")
def _spline(q: float) -> float:
    """The cubic spline of unit support and unit volume (Monaghan & Lattanzio 1985)."""
    return 16 / math.pi * (max(1 - q, 0.0) ** 3 - 4 * max(0.5 - q, 0.0) ** 3)


@jit()
def _add_unresolved(row: Singles, pixels: int, centre: float, width: float, area: float) -> None:
    width = max(width, 1e-6)
    first = math.floor(centre + 0.5 - 5 * width)
    below = -1.0
    for pixel in range(first, math.floor(centre + 0.5 + 5 * width) + 1):
        above = math.erf((pixel + 0.5 - centre) / width)
        row[pixel % pixels] += area * (above - below) / 2
        below = above


@jit(fastmath=True)
def add_cores(tau: Singles, pixels: int, absorbers: Absorbers) -> None:
    """Add the thermal profile of the kernel, sampled at seven points along each chord."""
    weights = np.empty(4)
    for index in range(len(absorbers)):
        absorber = absorbers[index]
        line, centre, impact = absorber["line"], absorber["centre"], absorber["impact_squared"]
        step = math.sqrt(max(1.0 - impact, 0.0)) / 4
        for point in range(4):
            weights[point] = _spline(math.sqrt(impact + (point * step) ** 2))
        total = weights[0] + 2 * (weights[1] + weights[2] + weights[3])
        area = absorber["depth"] * step * total
        if not area > 1e-20:
            continue
        second = 2 * (weights[1] + 4 * weights[2] + 9 * weights[3]) / total
        step *= absorber["radius"]
        # A profile wider than the box is flat, however much wider.
        doppler = min(absorber["doppler_squared"], (1.5 * pixels) ** 2)
        broadening = 2 * second * step**2
        if doppler < _RESOLVED**2 or broadening > _TWO_GAUSSIANS * doppler:
            points = 7
        elif broadening > _ONE_GAUSSIAN * doppler:
            fourth = 2 * (weights[1] + 16 * weights[2] + 81 * weights[3]) / total
            split = math.sqrt(max(3 * second**2 - fourth, 0.0) / 2) * step**2
            points, step, doppler = 2, 2 * math.sqrt(split), doppler + broadening - 2 * split
        else:
            points, doppler = 1, doppler + broadening
        width = math.sqrt(doppler)
        for point in range(points):
            at = centre + (point - (points - 1) / 2) * step
            part = area * (weights[abs(point - 3)] / total if points == 7 else 1 / points)
            if width < _RESOLVED:
                _add_unresolved(tau[line], pixels, at, width, part)
            else:
                add_gaussian(tau, line, pixels, at, width, part)


def add_wings(tau: Singles, pixel_km_s: float) -> None:
    """Convolve each row with the Lorentzian, out to half the box on either side.

    Only the change is transformed. It is a thousandth of the core, and so is its rounding error.
    """
    pixels = tau.shape[1]
    distance = np.minimum(np.arange(pixels), pixels - np.arange(pixels))
    edges = np.arctan(np.add.outer([-0.5, 0.5], distance) * pixel_km_s / DAMPING_KM_S)
    response = fft.rfft((edges[1] - edges[0]) / math.pi - (distance == 0)).real

    def change(rows: NDArray[Any]) -> NDArray[Any]:
        modes = fft.rfft(rows)
        modes *= response.astype(rows.dtype)
        return np.asarray(fft.irfft(modes, pixels))

    damped = tau.max(axis=1) > _DAMPED
    wings = change(tau)
    wings[damped] = change(tau[damped].astype(np.float64))
    tau += wings
