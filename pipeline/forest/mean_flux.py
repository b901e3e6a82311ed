"""The distribution of optical depth, which gives the mean flux and its PDF at any rescaling."""

import math
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats, Singles
from ..common.jit import jit

#: The edges of the bins of the flux PDF.
PDF_EDGES = np.linspace(0, 1, 21)

#: Optical depths that need a larger factor than this are mostly rounding error.
MAX_SCALE = 1e4

# Depths are binned by the leading bits of their single-precision form: 256 bins per octave.
_SHIFT = 15
_FIRST, _END = (np.array([2.0**-32, 2.0**32], np.float32).view(np.int32) >> _SHIFT).tolist()
_BINS = _END - _FIRST
_EDGES = (np.arange(_FIRST, _END + 1, dtype=np.int32) << _SHIFT).view(np.float32)


@jit()
def depth_histogram(tau: Singles) -> Floats:
    """The number of pixels and their summed depth in each bin. Histograms add."""
    histogram = np.zeros((_BINS, 2))
    for line in range(tau.shape[0]):
        for pixel in range(tau.shape[1]):
            depth = np.float32(max(tau[line, pixel], np.float32(0)))
            leading = (depth.view(np.int32) >> _SHIFT) - _FIRST
            index = np.uint32(min(max(leading, 0), _BINS - 1))
            histogram[index, 0] += 1
            histogram[index, 1] += depth
    return histogram


@dataclass(frozen=True)
class Depths:
    """The share of the pixels in each occupied bin, and their mean depth. Good to 1e-6 in flux."""

    share: Floats
    depth: Floats
    share_below_edge: Floats

    @classmethod
    def from_histogram(cls, histogram: Floats) -> "Depths":
        count, total = histogram.T
        share, used = count / count.sum(), count > 0
        return cls(share[used], total[used] / count[used], np.append(0, np.cumsum(share)))

    def mean_flux(self, scale: float) -> float:
        return float(np.sum(self.share * np.exp(-scale * self.depth)))

    def scale_for(self, tau_eff: float) -> float | None:
        """The factor on optical depth that gives the mean flux exp(-tau_eff), if one does.

        The log of the mean flux is convex in the factor, so Newton's steps rise to it from zero.
        """
        if not self.mean_flux(MAX_SCALE) < math.exp(-tau_eff):
            return None
        scale, excess = 0.0, tau_eff
        while excess > 1e-12:
            flux = self.share * np.exp(-scale * self.depth)
            excess = math.log(flux.sum()) + tau_eff
            scale += excess * float(flux.sum() / np.sum(flux * self.depth))
        return scale

    def flux_pdf(self, scale: float) -> Floats:
        """The probability density of the flux between PDF_EDGES."""
        brighter = np.interp(-np.log(PDF_EDGES[1:-1]) / scale, _EDGES, self.share_below_edge)
        return np.asarray(-np.diff([1, *brighter, 0]) / np.diff(PDF_EDGES))
