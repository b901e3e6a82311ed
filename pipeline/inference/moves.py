"""How emcee's walkers step."""

import numpy as np
from emcee.moves import RedBlueMove

from ..common.arrays import Floats


class SubspaceMove(RedBlueMove):  # type: ignore[misc]
    """Differential evolution (ter Braak 2006) in one of several groups of parameters.

    `groups[g, parameter]` marks each group. A step along the parameters of one redshift is far
    longer than one along all of them, and less often meets a wall of the prior.
    """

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
