"""A prior over named quantities, some of which are sampled and the rest fixed or derived."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ..common.arrays import Bools, Floats, Ints
from ..common.errors import InputError

_MOST_REDRAWS = 5000


def name_at(parameter: str, z: float | None) -> str:
    return parameter if z is None else f"{parameter}_z{z:g}"


@dataclass(frozen=True)
class Quantity:
    """One parameter, at one redshift if `z` is given. It is fixed if `low` equals `high`.

    `asked` is the range before the training set narrowed it. The density is
    exp(tilt x), times a Gaussian if `sigma` is finite.
    """

    parameter: str
    z: float | None
    low: float
    high: float
    asked: tuple[float, float] = (-math.inf, math.inf)
    mean: float = 0.0
    sigma: float = math.inf
    tilt: float = 0.0

    @property
    def name(self) -> str:
        return name_at(self.parameter, self.z)

    def quantiles(self, probabilities: Floats) -> Floats:
        """Those of this quantity's own prior, before any constraint that ties it to another."""
        x, cumulative = self._distribution()
        return np.asarray(np.interp(probabilities, cumulative, x))

    def cumulative(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, *self._distribution()))

    def _distribution(self) -> tuple[Floats, Floats]:
        x = np.linspace(self.low, self.high, 4001)
        log_density = self.tilt * x - ((x - self.mean) / self.sigma) ** 2 / 2
        density = np.exp(log_density - log_density.max())
        cumulative = np.append(0, np.cumsum(density[1:] + density[:-1]))
        return x, cumulative / cumulative[-1]


@dataclass(frozen=True)
class PowerLaw:
    """Quantity `target` is first^(1 - share) last^share; all three are indices."""

    target: int
    first: int
    last: int
    share: float


@dataclass(frozen=True, eq=False)
class Prior:
    """A `point` holds the sampled quantities, and `values` all of them.

    Besides their ranges, values obey `normals @ values <= offsets`. `correlation` is that of the
    Gaussians.
    """

    quantities: tuple[Quantity, ...]
    correlation: Floats
    normals: Floats
    offsets: Floats
    power_laws: tuple[PowerLaw, ...] = ()

    @cached_property
    def index(self) -> dict[str, int]:
        return {quantity.name: i for i, quantity in enumerate(self.quantities)}

    @cached_property
    def free(self) -> Ints:
        derived = {law.target for law in self.power_laws}
        sampled = (i for i, each in enumerate(self.quantities) if each.low < each.high)
        return np.array([i for i in sampled if i not in derived], dtype=np.int64)

    @property
    def sampled(self) -> tuple[Quantity, ...]:
        return tuple(self.quantities[i] for i in self.free)

    def expand(self, points: Floats) -> Floats:
        values = np.empty((len(points), len(self.quantities)))
        values[:] = self._columns["low"]
        values[:, self.free] = points
        for law in self.power_laws:
            first, last = abs(values[:, law.first]), abs(values[:, law.last])
            values[:, law.target] = first ** (1 - law.share) * last**law.share
        return values

    def excess(self, values: Floats) -> Floats:
        """How far each range and constraint is broken: positive only outside the prior."""
        normals, offsets = self.inequalities
        return np.asarray(values @ normals.T - offsets)

    def allows(self, values: Floats) -> Bools:
        return np.asarray((self.excess(values) <= 0).all(axis=1))

    def log_density(self, values: Floats) -> Floats:
        """Up to a constant, and continued smoothly beyond what the prior allows."""
        pulls = (values - self._columns["mean"]) @ self._whitening
        return np.asarray(values @ self._columns["tilt"] - (pulls * pulls).sum(axis=1) / 2)

    def scatter(self, count: int, rng: np.random.Generator) -> Floats:
        """Points all over the prior, from which to start walkers.

        Only the quantities of a broken constraint are drawn again (Moser & Tardos 2010), since
        whole points would rarely fall within a thin hull at every redshift at once.
        """
        involved = self.inequalities[0] != 0
        for law in self.power_laws:
            involved[:, [law.first, law.last]] |= involved[:, [law.target]]
        points = self._independent_draws(count, rng)
        for _ in range(_MOST_REDRAWS):
            broken = self.excess(self.expand(points)) > 0
            (rows,) = np.nonzero(broken.any(axis=1))
            if not len(rows):
                return points
            one = (broken[rows] * rng.uniform(0.1, 1, broken[rows].shape)).argmax(axis=1)
            fresh = self._independent_draws(len(rows), rng)
            points[rows] = np.where(involved[one][:, self.free], fresh, points[rows])
        culprits = np.flatnonzero(involved[broken.sum(axis=0).argmax()])
        raise InputError(
            f"The priors leave no room for {', '.join(self.quantities[i].name for i in culprits)} "
            "within what the simulations cover. Loosen them."
        )

    def _independent_draws(self, count: int, rng: np.random.Generator) -> Floats:
        low, high, mean, sigma = (
            self._columns[name][self.free] for name in ("low", "high", "mean", "sigma")
        )
        first, last = ndtr((low - mean) / sigma), ndtr((high - mean) / sigma)
        uniform = rng.random((count, len(self.free)))
        with np.errstate(invalid="ignore"):
            gaussian = mean + sigma * ndtri(first + (last - first) * uniform)
        return np.where(last - first > 1e-6, gaussian, low + (high - low) * uniform)

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        fields = ("low", "high", "mean", "sigma", "tilt")
        return {key: np.array([getattr(each, key) for each in self.quantities]) for key in fields}

    @cached_property
    def inequalities(self) -> tuple[Floats, Floats]:
        identity = np.eye(len(self.quantities))
        return (
            np.vstack([-identity, identity, self.normals]),
            np.concatenate([-self._columns["low"], self._columns["high"], self.offsets]),
        )

    @cached_property
    def _whitening(self) -> Floats:
        root = np.linalg.cholesky(self.correlation)
        return np.asarray((np.linalg.inv(root) / self._columns["sigma"]).T)
