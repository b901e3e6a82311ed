"""How emcee's walkers step: along all parameters, or along one of several groups of them.

`groups[g, parameter]` marks each group. A step along the parameters of one redshift is far longer
than one along all of them, and less often meets a wall of the prior.
"""

import numpy as np
from emcee.moves import MHMove, RedBlueMove

from ..common.arrays import Floats

#: The guiding Gaussian is this much wider than the samples, so that it holds their tails.
_WIDER = 1.1
#: A step along d parameters turns by at most this angle over sqrt(d), and at least a share of that.
_LONGEST, _SHORT = 4.0, 0.4


class SubspaceMove(RedBlueMove):  # type: ignore[misc]
    """Differential evolution (ter Braak 2006), which needs no knowledge of the posterior."""

    def __init__(self, groups: Floats) -> None:
        super().__init__()
        self._steps = groups * 2.38 / np.sqrt(2 * groups.sum(axis=1, keepdims=True))

    def get_proposal(
        self, walkers: Floats, others: list[Floats], random: np.random.RandomState
    ) -> tuple[Floats, Floats]:
        (partners,) = others
        first, second, group, length = random.rand(4, len(walkers))
        one = (first * len(partners)).astype(int)
        other = (one + 1 + (second * (len(partners) - 1)).astype(int)) % len(partners)
        scale = self._steps[(group * len(self._steps)).astype(int)] * (0.3 + length[:, None])
        return walkers + scale * (partners[one] - partners[other]), np.zeros(len(walkers))


def guided_move(groups: Floats, guide: Floats) -> MHMove:
    """Crank-Nicolson steps (Cotter et al. 2013) that preserve a Gaussian fitted to earlier samples.

    A group moves either with the others held, or with the others following it. Each walker steps
    on its own, so that all of them share one call of the likelihood.
    """
    mean, scale = guide.mean(axis=0), _WIDER * guide.std(axis=0)
    correlation = np.atleast_2d(np.corrcoef(guide.T)) + 1e-9 * np.eye(len(mean))
    root = scale[:, None] * np.linalg.cholesky(correlation)
    whitening = np.linalg.inv(root / scale[:, None]) / scale
    spans = [
        np.linalg.qr(basis[:, group > 0])[0] for group in groups for basis in (whitening, root.T)
    ]
    projectors = np.array([span @ span.T for span in spans])
    longest = np.minimum(_LONGEST / np.sqrt(np.trace(projectors, axis1=1, axis2=2)), np.pi / 2)

    def propose(walkers: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        which = random.randint(len(projectors), size=len(walkers))
        angle = (longest[which] * random.uniform(_SHORT, 1, len(walkers)))[:, None]
        white = (walkers - mean) @ whitening.T
        change = (np.cos(angle) - 1) * white + np.sin(angle) * random.randn(*white.shape)
        step = (projectors[which] @ change[..., None])[..., 0]
        return walkers + step @ root.T, np.vecdot(step, white + step / 2)

    return MHMove(propose)
