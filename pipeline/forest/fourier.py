"""The power of rescaled spectra in the box's lowest modes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..common.arrays import Floats, Singles
from ..common.jit import jit
from .sightlines import Sightlines

#: Flux below exp(-this) of the mean is nothing, and smaller numbers are slow in single precision.
_OPAQUE = np.float32(40)

#: Beyond this wavenumber, thermal broadening leaves too little power for single precision.
_FAINT_K_S_KM = 0.3

#: A rolling mean this far below the line's brightest pixel is lost in rounding.
_DARK = 1e-10


class PowerSums:
    """Sums over lines of |delta_k|^2 and of its square, where delta_k is the mean over pixels.

    Few modes are wanted and the pixel count may be prime, so the transform is a matrix product,
    on the even and odd halves of each line. It takes the differences between pixels, whose
    flatter spectrum keeps single-precision rounding out of the weak high modes.
    """

    def __init__(self, lines: Sightlines, modes: int, *, window_boxes: float | None) -> None:
        """With `window_boxes`, flux is divided by its rolling mean over so many box lengths."""
        pixels = lines.pixels
        radians = 2 * np.pi / pixels * np.arange(1, modes + 1)
        phase = np.outer(np.arange(pixels // 2 + 1), radians)
        waves = np.array([np.cos(phase), np.sin(phase)]) / (2 * pixels * np.sin(radians / 2))
        faint = 2 * np.pi * modes / lines.box_km_s > _FAINT_K_S_KM
        self._waves = waves.astype(np.float64 if faint else np.float32)
        self._window_boxes = window_boxes

    def __call__(self, tau: Singles, scales: Floats, mean_fluxes: Floats) -> Floats:
        """`sums[scale, moment, mode]`, which add over bands of lines."""
        sums = np.empty((len(scales), 2, self._waves.shape[2]))
        precision = self._waves.dtype.type
        halves = np.empty((2, len(tau), self._waves.shape[1]), precision)
        flux = np.empty(tau.shape, precision)
        for index, (scale, mean) in enumerate(zip(scales, mean_fluxes, strict=True)):
            if self._window_boxes is None:
                _log_relative_flux(tau, precision(scale), precision(np.log(mean)), flux)
                np.exp(flux, out=flux)
            else:
                flux[:] = _over_rolling_mean(tau, scale, self._window_boxes)
            _fold_differences(flux, halves)
            power = np.sum(np.square(halves @ self._waves), axis=0, dtype=np.float64)
            sums[index] = power.sum(axis=0), np.sum(power**2, axis=0)
        return sums


@jit(fastmath=True)
def _log_relative_flux(tau: Singles, scale: float, log_mean: float, out: NDArray[Any]) -> None:
    for line in range(len(tau)):
        row = tau[line]
        for pixel in range(len(row)):
            out[line, pixel] = max(-scale * row[pixel] - log_mean, -_OPAQUE)


@jit()
def _fold_differences(flux: NDArray[Any], halves: NDArray[Any]) -> None:
    """Set halves to d[j] + d[-j] and d[j] - d[-j], with d[j] = flux[j] - flux[j - 1]."""
    pixels = flux.shape[1]
    for line in range(len(flux)):
        row, even, odd = flux[line], halves[0, line], halves[1, line]
        for j in range(1, len(even)):
            mirror = np.uint64(pixels - j)
            forward = row[np.uint64(j)] - row[np.uint64(j - 1)]
            backward = row[mirror] - row[mirror - np.uint64(1)]
            even[np.uint64(j)], odd[np.uint64(j)] = forward + backward, forward - backward
        # The first pixel is its own mirror image, and so is the middle one of an even number.
        even[0], odd[0] = row[0] - row[-1], 0
        if pixels % 2 == 0:
            even[-1] /= 2


def _over_rolling_mean(tau: Singles, scale: float, window_boxes: float) -> Floats:
    """F / <F> for a boxcar mean along the periodic line."""
    pixels = tau.shape[1]
    flux = np.exp(-scale * (tau - tau.min(axis=1, keepdims=True)).astype(np.float64))
    half = window_boxes * pixels / 2
    # The part of each pixel, and of its periodic images, that the window covers.
    laps, rest = divmod(half + 0.5, pixels)
    side = laps + np.clip(rest - np.arange(pixels), 0, 1)
    window = (side + np.roll(side[::-1], 1) - (np.arange(pixels) == 0)) / (2 * half)
    mean = fft.irfft(fft.rfft(flux) * fft.rfft(window).real, pixels)
    return np.asarray(np.divide(flux, mean, out=np.ones_like(flux), where=mean > _DARK))
