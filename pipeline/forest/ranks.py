"""The processes that an MPI launcher started together. Nothing here imports NumPy."""

import os
import socket
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from ..common.cores import available_cores
from ..common.errors import DarkforestError, InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Result = TypeVar("Result")

#: The variables for rank and size of Open MPI, of MPICH and Intel MPI, and of a Slurm job step.
#: A batch script has SLURM_PROCID too, but no step.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)

_MESSAGE_BYTES = 1 << 22


def rank() -> int:
    """This process's rank, which is 0 unless a launcher started several."""
    return _launch()[0]


def size() -> int:
    return _launch()[1]


def share(count: int, owner: int | None = None) -> range:
    """The run of `count` items that falls to this rank, or to another."""
    owner = rank() if owner is None else owner
    return range(count * owner // size(), count * (owner + 1) // size())


def from_each(work: Callable[[], Result]) -> list[Result]:
    """Do `work` on every rank and give each all the results.

    An error on one rank is raised on all of them, so that none waits for ever.
    """
    if size() == 1:
        return [work()]
    world = _world()
    try:
        result = work()
    except Exception as error:
        ours = isinstance(error, DarkforestError)
        world.allgather(error if ours else DarkforestError(f"Rank {rank()} failed: {error!r}"))
        raise
    results: list[Result] = world.allgather(result)
    for outcome in results:
        if isinstance(outcome, DarkforestError):
            raise outcome
    return results


def summed_share(rows: "NDArray[Any]") -> "NDArray[Any]":
    """This rank's share of the rows of an array summed over the ranks, which is overwritten."""
    if size() > 1:
        from mpi4py import MPI

        step = max(1, _MESSAGE_BYTES // rows[0].nbytes)
        shares = [
            rows[own.start : own.stop] for own in (share(len(rows), i) for i in range(size()))
        ]
        for start in range(0, max(map(len, shares)), step):
            pieces = [each[start : start + step] for each in shares]
            requests = [
                _world().Ireduce(MPI.IN_PLACE, piece, root=owner)
                if owner == rank()
                else _world().Ireduce(piece, None, root=owner)
                for owner, piece in enumerate(pieces)
            ]
            MPI.Request.Waitall(requests)
        return shares[rank()]
    return rows


def cores_per_rank() -> int:
    """The cores of this process, less those due to other ranks that may run on the same ones."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    own = (socket.gethostname(), cores)
    fair = (len(cores) if cores else os.cpu_count() or 1) // from_each(lambda: own).count(own)
    return max(1, min(fair, available_cores()))


def _launch() -> tuple[int, int]:
    for names in _LAUNCHERS:
        own, count = (os.environ.get(name, "") for name in names)
        if own.isdecimal() and count.isdecimal():
            return int(own), int(count)
    return 0, 1


@cache
def _world() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{size()} ranks were started, but mpi4py does not load ({error}). "
            "Install darkforest[mpi] and load your MPI library, or start one rank."
        ) from None
    if MPI.COMM_WORLD.size != size():
        raise InputError(
            f"{size()} ranks were started, but MPI sees {MPI.COMM_WORLD.size}. Use the launcher "
            "of the MPI library that mpi4py loads (with srun, try --mpi=pmix), or start one rank."
        )
    return MPI.COMM_WORLD
