"""A chain for GetDist: as its object, and as the text files that it opens."""

import io
import re
from functools import lru_cache
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..inference.chain import THINNING, Chain
from .labels import quantity_label
from .results import Result

#: Samples closer together than this add nothing but size.
_PER_AUTOCORRELATION_TIME = 5
#: GetDist's own choice leaves islands of noise around a sharp ridge, and takes longer.
_SMOOTHING_SIGMA = 0.35


def getdist_files(result: Result, root: str) -> dict[str, str]:
    """The files that `getdist.loadMCSamples(root)` reads, by name."""
    points, log_posterior = _thinned(result.chain)
    rows = io.StringIO()
    np.savetxt(rows, np.column_stack([np.ones(len(points)), -log_posterior, points]), fmt="%.9g")
    names, ranges = [], []
    for quantity in result.posterior.prior.sampled:
        name, label = getdist_name(quantity.name), quantity_label(quantity, result.posterior)
        upright = r"\mathrm{" + name.replace("_", r"\_") + "}"
        names.append(f"{name}\t{label.tex or upright}\n")
        ranges.append(f"{name}\t{quantity.low:.9g}\t{quantity.high:.9g}\n")
    return {
        f"{root}.txt": rows.getvalue(),
        f"{root}.paramnames": "".join(names),
        f"{root}.ranges": "".join(ranges),
        f"{root}.properties.ini": "burn_removed = T\n",
    }


@lru_cache(maxsize=1)
def getdist_samples(chain: Chain, ranges: tuple[tuple[float, float], ...]) -> Any:
    """`getdist.MCSamples`, whose parameters are found by their column."""
    from getdist import MCSamples, chains

    chains.print_load_details = False
    names = [f"p{column}" for column in range(len(ranges))]
    return MCSamples(
        samples=_thinned(chain)[0],
        names=names,
        ranges=dict(zip(names, ranges, strict=True)),
        settings={"fine_bins_2D": 128, "smooth_scale_2D": _SMOOTHING_SIGMA, "ignore_rows": 0},
    )


def getdist_name(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name)


def _thinned(chain: Chain) -> tuple[Floats, Floats]:
    """One walker after another, so that GetDist sees how the samples are correlated."""
    stride = max(int(chain.autocorrelation_steps / THINNING / _PER_AUTOCORRELATION_TIME), 1)
    kept = slice(chain.burn_in, None, stride)
    points = chain.points[kept].swapaxes(0, 1).reshape(-1, len(chain.names))
    return points, chain.log_posterior[kept].T.ravel()
