"""The power of rescaled spectra in the box's lowest modes."""

import numpy as np
from scipy import fft

from ..common.arrays import Floats
from .gas import Singles

#: Flux below exp(-this) is nothing, and smaller numbers are slow in single precision.
_OPAQUE = 80.0

#: A rolling mean this far below the line's brightest pixel is lost in rounding.
_DARK = 1e-10


class PowerSums:
    """Sums over lines of |delta_k|^2 and of its square, where delta_k is the mean over pixels.

    Few modes are wanted and the pixel count may be prime, so the transform is a matrix product.
    """

    def __init__(self, pixels: int, modes: int, *, window_boxes: float | None) -> None:
        """With `window_boxes`, flux is divided by its rolling mean over so many box lengths."""
        phase = 2 * np.pi / pixels * np.outer(np.arange(pixels), np.arange(1, modes + 1))
        self._waves = (np.hstack([np.cos(phase), np.sin(phase)]) / pixels).astype(np.float32)
        self._window_boxes = window_boxes

    def __call__(self, tau: Singles, scales: Floats, mean_fluxes: Floats) -> Floats:
        """`sums[scale, moment, mode]`, which add over bands of lines."""
        sums = np.empty((len(scales), 2, self._waves.shape[1] // 2))
        contrast = np.empty(tau.shape, np.float32)
        for index, (scale, mean) in enumerate(zip(scales.tolist(), mean_fluxes, strict=True)):
            if self._window_boxes is None:
                np.multiply(tau, -scale, out=contrast)
                np.maximum(contrast, -_OPAQUE, out=contrast)
                np.exp(contrast, out=contrast)
                contrast -= np.float32(mean)
                parts = (contrast @ self._waves).astype(np.float64) / mean
            else:
                parts = _rolling_contrast(tau, scale, self._window_boxes) @ self._waves
            power = np.sum(parts.reshape(len(tau), 2, -1) ** 2, axis=1)
            sums[index] = power.sum(axis=0), np.sum(power**2, axis=0)
        return sums


def _rolling_contrast(tau: Singles, scale: float, window_boxes: float) -> Floats:
    """F / <F> - 1 for a boxcar mean along the periodic line (Boera et al. 2019)."""
    pixels = tau.shape[1]
    flux = np.exp(-scale * (tau - tau.min(axis=1, keepdims=True)).astype(np.float64))
    half = window_boxes * pixels / 2
    # The part of each pixel, and of its periodic images, that the window covers.
    laps, rest = divmod(half + 0.5, pixels)
    side = laps + np.clip(rest - np.arange(pixels), 0, 1)
    window = (side + np.roll(side[::-1], 1) - (np.arange(pixels) == 0)) / (2 * half)
    mean = fft.irfft(fft.rfft(flux) * fft.rfft(window).real, pixels)
    return np.asarray(np.divide(flux, mean, out=np.ones_like(flux), where=mean > _DARK) - 1)
