"""The Lyman-alpha profile of each absorber. Velocities are in pixels.

A Voigt profile is a Gaussian convolved with a Lorentzian, and the Lorentzian is the same for all
gas. So the Gaussian cores are added one by one, and each finished line is convolved once.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..common.arrays import Floats, Singles
from ..common.jit import jit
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
_ONE_GAUSSIAN, _TWO_GAUSSIANS = 0.03, 0.3

#: An absorber with more summed depth is so saturated that its edges need all seven points.
_SATURATED = 1e3

#: Doppler widths from the first, in pixels, are sampled at each pixel's middle. Down to the second
#: its edges count too, as in fake_spectra. Narrower ones are integrated over the pixel.
_RESOLVED, _BARELY_RESOLVED = 2.0, 1.0

#: Around an optical depth above this, a single-precision FFT would blur the damping wing.
_DAMPED = 1e4

#: Optical depths too small to need `_end_wings`, and too small to add at all.
_FAINT, _NOTHING = 3e-5, 1e-20

_TABLE_STEPS = 1024


def blank_spectra(lines: int, pixels: int) -> Singles:
    """Zeros in rows that begin on a cache line and are padded as `add_cores` needs."""
    padded = -(-pixels // LANES) * LANES
    memory = np.zeros(lines * padded + LANES, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + lines * padded].reshape(lines, padded)


@jit(inline="always")
def _weights(impact_squared: float) -> tuple[float, float, float, float, float]:
    """The step between the seven points of a chord, in radii, and the kernel 0 to 3 steps out."""
    step_squared = max(1.0 - impact_squared, 1e-12) / 16
    return (
        math.sqrt(step_squared),
        _spline(impact_squared),
        _spline(impact_squared + step_squared),
        _spline(impact_squared + 4 * step_squared),
        _spline(impact_squared + 9 * step_squared),
    )


@jit(inline="always")
def _spline(q_squared: float) -> float:
    """The cubic spline of unit support and unit volume."""
    q = math.sqrt(q_squared)
    return 16 / math.pi * (max(1 - q, 0.0) ** 3 - 4 * max(0.5 - q, 0.0) ** 3)


@jit(fastmath=True)
def _chord_table() -> Floats:
    """By squared impact parameter, in units of the radius: the kernel's integral along the chord,
    twice its variance, and the squared offset of two equal points with its fourth cumulant."""
    table = np.zeros((_TABLE_STEPS + 2, 3))
    for row in range(_TABLE_STEPS):
        step, w0, w1, w2, w3 = _weights(row / _TABLE_STEPS)
        total = w0 + 2 * (w1 + w2 + w3)
        second, fourth = 2 * (w1 + 4 * w2 + 9 * w3) / total, 2 * (w1 + 16 * w2 + 81 * w3) / total
        table[row, 0] = step * total
        table[row, 1] = 2 * second * step**2
        table[row, 2] = math.sqrt((3 * second**2 - fourth) / 2) * step**2
    return table


@jit()
def _add_unresolved(
    tau: Singles, line: int, pixels: int, centre: float, width: float, area: float
) -> None:
    width = max(width, 1e-6)
    first = math.floor(centre + 0.5 - 5 * width)
    below = -1.0
    for pixel in range(first, math.floor(centre + 0.5 + 5 * width) + 1):
        above = math.erf((pixel + 0.5 - centre) / width)
        tau[line, pixel % pixels] += area * (above - below) / 2
        below = above


@jit(fastmath=True, _nrt=False)
def _add_seven(tau: Singles, pixels: int, absorber: Any, width: float) -> None:
    step, w0, w1, w2, w3 = _weights(absorber["impact_squared"])
    for point, weight in enumerate((w3, w2, w1, w0, w1, w2, w3)):
        centre = absorber["centre"] + (point - 3) * step * absorber["radius"]
        area = absorber["depth"] * step * weight
        if width < _BARELY_RESOLVED:
            _add_unresolved(tau, absorber["line"], pixels, centre, width, area)
        elif width < _RESOLVED:
            for shift, part in ((-0.5, 0.25), (0.0, 0.5), (0.5, 0.25)):
                add_gaussian(tau, absorber["line"], pixels, centre + shift, width, area * part)
        else:
            add_gaussian(tau, absorber["line"], pixels, centre, width, area)


@jit()
def _end_wings(
    tau: Singles, line: int, pixels: int, centre: float, width: float, wing: float
) -> None:
    """Make a strong absorber's wings, of depth `wing` half a box away, end as in fake_spectra.

    They meet there in a corner, which the convolution will round by the core's `width`: subtract
    that rounding. And they span an even number of pixels, which may leave one out.
    """
    half = pixels / 2
    for pixel in range(math.ceil(centre + half - 3 * width), math.ceil(centre + half + 3 * width)):
        x = abs(pixel - centre - half) / width
        rounding = math.exp(-x * x) / math.sqrt(math.pi) - x * math.erfc(x)
        tau[line, pixel % pixels] -= 2 * wing / half * width * rounding
    if pixels % 2:
        pixel = math.floor(centre + 0.5) + pixels // 2
        distance = pixel - centre
        tau[line, pixel % pixels] -= wing * (half / distance) ** 2 * (1 + 1.5 * (width / half) ** 2)


@jit(fastmath=True, _nrt=False)
def _add_cores(
    tau: Singles, pixels: int, absorbers: Absorbers, chords: Floats, damping: float
) -> None:
    far_wing = damping / (math.pi * (pixels / 2) ** 2)
    for index in range(len(absorbers)):
        absorber = absorbers[index]
        place = absorber["impact_squared"] * _TABLE_STEPS
        row = np.uint32(place)
        past = place - row
        area = absorber["depth"] * (chords[row, 0] + past * (chords[row + 1, 0] - chords[row, 0]))
        if area < _NOTHING:
            continue
        radius_squared = absorber["radius"] ** 2
        spread = radius_squared * (chords[row, 1] + past * (chords[row + 1, 1] - chords[row, 1]))
        # A profile wider than the box is flat, however much wider.
        doppler = min(absorber["doppler_squared"], (1.5 * pixels) ** 2)
        line, centre = absorber["line"], absorber["centre"]
        width = math.sqrt(doppler + spread)
        if area * far_wing > _FAINT and width < pixels / 4:
            _end_wings(tau, line, pixels, centre, width, area * far_wing)
        if doppler < _RESOLVED**2 or spread > _TWO_GAUSSIANS * doppler or area > _SATURATED:
            _add_seven(tau, pixels, absorber, math.sqrt(doppler))
        elif spread > _ONE_GAUSSIAN * doppler:
            split = radius_squared * chords[row, 2]
            width, offset = math.sqrt(doppler + spread - 2 * split), math.sqrt(split)
            add_gaussian(tau, line, pixels, centre - offset, width, area / 2)
            add_gaussian(tau, line, pixels, centre + offset, width, area / 2)
        else:
            add_gaussian(tau, line, pixels, centre, width, area)


_chords = cache(_chord_table)


def add_cores(tau: Singles, absorbers: Absorbers, *, pixels: int, pixel_km_s: float) -> None:
    """Add the thermal profile of the kernel, sampled at seven points along each chord."""
    _add_cores(tau, pixels, absorbers, _chords(), DAMPING_KM_S / pixel_km_s)


def add_wings(tau: Singles, pixel_km_s: float) -> None:
    """Convolve each periodic row with the Lorentzian, out to half the box on either side.

    Only the change is transformed. It is a thousandth of the core, and so is its rounding error.
    """
    pixels = tau.shape[1]
    length, response = _lorentzian_change(pixels, pixel_km_s)
    damped = tau.max(axis=1) > _DAMPED
    for chosen, precision in ((damped, np.float64), (~damped, np.float32)):
        modes = fft.rfft(tau[chosen].astype(precision, copy=False), length)
        modes *= response.astype(precision)
        tau[chosen] += fft.irfft(modes, length)[:, :pixels]


@cache
def _lorentzian_change(pixels: int, pixel_km_s: float) -> tuple[int, Floats]:
    """A fast FFT length, and at it the transform of the Lorentzian less a delta function."""
    length = fft.next_fast_len(2 * pixels - 1, real=True)
    lag = np.minimum(np.arange(length), length - np.arange(length)) % pixels
    distance = np.minimum(lag, pixels - lag)
    edges = np.arctan(np.add.outer([-0.5, 0.5], distance) * pixel_km_s / DAMPING_KM_S)
    return length, fft.rfft((edges[1] - edges[0]) / math.pi - (distance == 0)).real
