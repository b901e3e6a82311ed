"""Whether a catalogue looks like those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from ...common.arrays import Floats, Singles
from .features import coordinates

_AXES = ("ln radius", "ellipticity", "ln contrast")
_SUMMARIES = (
    "ln number of voids",
    *(f"mean {axis}" for axis in _AXES),
    *(f"scatter in {axis}" for axis in _AXES),
)
#: The chance of refusing one more catalogue of the same suite, were the summaries Gaussian.
_FALSE_ALARM = 1e-4
#: They are not, so the limit also lies this far beyond the furthest training catalogue.
_MARGIN = 1.5


@dataclass(frozen=True)
class Domain:
    """The `summaries` of the training catalogues, judged by Mahalanobis distance."""

    summaries: Floats

    def objection(self, voids: Singles) -> str | None:
        """How a catalogue lies far outside, if it does."""
        count, size = self.summaries.shape
        hotelling = size * (count**2 - 1) / (count * (count - size))
        limit = max(
            np.sqrt(hotelling * fdtri(size, count - size, 1 - _FALSE_ALARM)),
            _MARGIN * self._distance(self.summaries).max(),
        )
        own = summarize([voids])
        if (distance := self._distance(own)[0]) <= limit:
            return None
        low, high = self.summaries.min(axis=0), self.summaries.max(axis=0)
        beyond = np.maximum(low - own[0], own[0] - high) / (high - low + 1e-6)
        worst = int(beyond.argmax())
        detail = (
            f"its {_SUMMARIES[worst]} is {own[0, worst]:.3g}, against {low[worst]:.3g} to "
            f"{high[worst]:.3g}"
            if beyond[worst] > 0
            else "no training catalogue combines such numbers, sizes and shapes of voids"
        )
        return f"{distance:.0f} standard deviations, where {limit:.0f} are allowed; {detail}"

    def _distance(self, summaries: Floats) -> Floats:
        covariance = np.cov(self.summaries.T) + 1e-8 * np.eye(len(_SUMMARIES))
        offsets = summaries - self.summaries.mean(axis=0)
        squared: Floats = (offsets * np.linalg.solve(covariance, offsets.T).T).sum(axis=1)
        return np.sqrt(squared)


def summarize(catalogues: Sequence[Singles]) -> Floats:
    points = map(coordinates, catalogues)
    return np.array([[np.log(len(each)), *each.mean(axis=0), *each.std(axis=0)] for each in points])
