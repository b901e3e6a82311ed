"""The default rule: the runs that do most for the emulator's error and reach, where it matters."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ...common.arrays import Floats
from ...physics.parameters import INPUTS, THERMAL, TRANSFER
from ..posterior import Posterior
from ..sampling import walk
from ..settings import Tolerances
from . import candidates
from .design import Design, Proposal, Runs
from .edges import edges_of
from .forward import ForwardModel
from .variance import Variance

_POOL = 2048
_WALKERS, _STEPS, _KEPT = 500, 80, 3
#: The search: the best of part of the pool, and then of their offspring at each of these steps.
_FIRST_LOOK, _PARENTS, _CHILDREN, _REFINEMENTS = 768, 12, 16, (0.15, 0.05, 0.02)
#: A candidate is a near-duplicate if it is closer to a run than this share of the usual distance.
_CROWDED = 0.15
#: A lock opens only after many runs have each reduced the error, but after few have moved an edge.
_REACH = 0.1
_WORTH_NAMING = 0.005


class Planner:
    """It works on the posterior as it would be if every run that the ranges allow were covered.

    The emulator is extrapolated for that, which serves only to choose runs.
    """

    def __init__(
        self,
        posterior: Posterior,
        samples: Floats,
        design: Design,
        tolerances: Tolerances,
        rng: np.random.Generator,
    ) -> None:
        self._design, self._tolerances, self._rng = design, tolerances, rng
        self.forward = ForwardModel(design, posterior.emulator)
        self._everywhere = self.forward(candidates.anywhere(design, 2 * _POOL, rng, overhang=0.4))
        self._wider = _reaching(posterior, self._everywhere)
        self._points = _spread_over(self._wider, samples, rng)
        # Runs just beyond the posterior tell as much about its tail as runs within it.
        sources = np.vstack([self._points, self._wider.scatter(len(self._points) // 4, rng)])
        self._sources = sources[rng.integers(len(sources), size=_POOL)]
        heating = candidates.anywhere(design, _POOL, rng, overhang=0.2)
        self._pool = self.forward(candidates.like(self._sources, self._wider, design, heating))

        self._variance = Variance(self._wider, self._points)
        self._edges = edges_of(posterior, self._wider, self._points)
        tried = {n: np.append(design.inputs[n], [run[n] for run in design.lost]) for n in INPUTS}
        self._taken = self.forward.coordinates(tried)
        self.exploration = self._variance.exploration
        pending = {name: np.array([run[name] for run in design.pending]) for name in INPUTS}
        self._count(self.forward(pending) if design.pending else self._pool[[]])

    def movable_edges(self) -> dict[str, float]:
        """Those beyond which one run would add more of the posterior than is tolerated."""
        runs = self._pool + self._everywhere[np.arange(_POOL // 2)]
        best = {name: float(edge.gain(runs).max()) for name, edge in self._edges.items()}
        return {name: gain for name, gain in best.items() if gain >= self._tolerances.edge_share}

    def batch(self, size: int) -> list[Proposal]:
        """Each member is the best once those before it, and all pending runs, are counted."""
        batch = []
        for _ in range(size):
            run = self._best()
            edges = {name: float(edge.gain(run)[0]) for name, edge in self._edges.items()}
            before, term = self._variance.exploration, float(self._variance.at(run)[0])
            self._count(run)
            gain = (before - self._variance.exploration) / max(self.exploration, 1e-300)
            named = {name: share for name, share in edges.items() if share >= _WORTH_NAMING}
            inputs = {name: float(run.values[name][0]) for name in INPUTS}
            batch.append(Proposal(inputs, self._target(run), term, gain, named))
        return batch

    def _count(self, runs: Runs) -> None:
        self._edges = {name: edge.after(runs) for name, edge in self._edges.items()}
        if len(runs):
            self._variance = self._variance.after(runs)
            self._taken = np.vstack([self._taken, self.forward.coordinates(runs.values)])

    def _best(self) -> Runs:
        rng, taken = self._rng, KDTree(self._taken)
        runs = self._pool[rng.permutation(_POOL)[:_FIRST_LOOK]]
        runs += self._everywhere[rng.permutation(len(self._everywhere))[: _FIRST_LOOK // 4]]
        usual = np.median(taken.query(self.forward.coordinates(runs.values))[0])

        def scored(runs: Runs) -> Floats:
            crowded = taken.query(self.forward.coordinates(runs.values))[0] < _CROWDED * usual
            return np.where(crowded, -np.inf, self._score(runs))

        scores = scored(runs)
        for step in _REFINEMENTS:
            best = np.argsort(-scores)[:_PARENTS]
            parents = runs[best.repeat(_CHILDREN)].values
            children = self.forward(
                candidates.near(parents, self._pool.values, self._design, step=step, rng=rng)
            )
            runs, scores = runs[best] + children, np.append(scores[best], scored(children))
        return runs[[int(scores.argmax())]]

    def _score(self, runs: Runs) -> Floats:
        """Progress towards the verdict, with each lock in units of its tolerance.

        The posterior is displaced in proportion to the emulator's error, not to its variance.
        """
        now = self._variance.exploration
        left = np.maximum(now - self._variance.reduction(runs), 0)
        error = (np.sqrt(now) - np.sqrt(left)) / np.sqrt(self._tolerances.exploration)
        reach = sum(edge.gain(runs) for edge in self._edges.values())
        return np.asarray(error + _REACH * reach / self._tolerances.edge_share)

    def _target(self, run: Runs) -> dict[str, float]:
        """The thermal state, and the model's parameters if the run has one of its shapes."""
        target = {
            name: float(v[0])
            for name, v in run.values.items()
            if name.rpartition("_z")[0] in THERMAL
        }
        same = np.all([self._pool.values[n] == run.values[n] for n in TRANSFER], axis=0)
        values = self._wider.prior.expand(self._sources[same][:1])
        shapes = self._wider.likelihood.theory.shape(values) if len(values) else values
        if len(values) and np.array_equal(shapes[0], [run.values[n][0] for n in TRANSFER]):
            own = (parameter.name for parameter in self._wider.model.parameters)
            target = dict(zip(own, values[0].tolist(), strict=False)) | target
        return target


def _reaching(posterior: Posterior, runs: Runs) -> Posterior:
    """A slope that is in doubt is given the benefit of it, so that such corners get tried."""
    emulator, doubt = posterior.emulator, runs.values.get("gamma_igm_error", 0)
    slopes = {n: v + doubt for n, v in runs.values.items() if n.startswith("gamma_igm_z")}
    runs += Runs({**runs.values, **slopes})
    widened = tuple(
        replace(each, coverage=each.coverage.including(runs.rows(each)))
        for each in emulator.redshifts
    )
    return posterior.with_emulator(replace(emulator, redshifts=widened))


def _spread_over(wider: Posterior, samples: Floats, rng: np.random.Generator) -> Floats:
    """Many walkers start at the samples, and have about two autocorrelation times to spread."""
    starts = samples[rng.choice(len(samples), _WALKERS, replace=len(samples) < _WALKERS)]
    path, guide = starts[wider.allows(starts)][None], samples
    for _ in range(2):
        guide = path = walk(wider, path[-1], _STEPS, [int(rng.integers(2**31))], guide=guide)[0]
    kept = np.linspace(len(path) // 3, len(path) - 1, _KEPT).astype(int)
    return np.concatenate(path[kept])
