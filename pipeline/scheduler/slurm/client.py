"""Slurm's commands, run with a time limit and with nothing inherited that would steer them."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..interface import CORE_BUDGET, DEADLINE, JOB_ID, THREAD_VARIABLES, SchedulerDown

_STEERING = (
    *("SLURM", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SCONTROL_"),
    *("PMI_", "PMIX_", JOB_ID, DEADLINE, CORE_BUDGET, *THREAD_VARIABLES),
)
_OF_THE_SITE = ("SLURM_CONF", "SLURM_JWT", "SLURM_MPI_TYPE", "PMIX_MCA_")
_OF_A_PARENT_JOB = ("TMPDIR", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Reply:
    """What a command printed. `status` is None if it had to be stopped."""

    status: int | None
    out: str
    err: str

    @property
    def complaint(self) -> str:
        """The first and last lines of the errors, which give the cause and the outcome."""
        lines = [line.split("error: ")[-1].strip(" .") for line in self.err.strip().splitlines()]
        return "; ".join(dict.fromkeys(lines[:1] + lines[-1:])) or "no answer"

    def rows(self, width: int) -> list[list[str]]:
        """The lines with so many fields, which leaves out banners and `CLUSTER:` headings."""
        rows = (line.strip().split("|") for line in self.out.splitlines())
        return [row for row in rows if len(row) == width]


def call(*command: str, timeout_s: float = 10, folder: Path | None = None) -> Reply:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired as error:
        return Reply(None, _text(error.stdout), _text(error.stderr))
    except OSError as error:
        raise SchedulerDown(
            f"Cannot run {command[0]}: {error.strerror}. Put Slurm's commands on PATH, "
            "or use the local scheduler."
        ) from None
    return Reply(done.returncode, _text(done.stdout), _text(done.stderr))


def cluster_option(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def _text(printed: bytes | None) -> str:
    return (printed or b"").decode(errors="replace")


def _environment() -> dict[str, str]:
    unwanted = _STEERING + (_OF_A_PARENT_JOB if "SLURM_JOB_ID" in os.environ else ())
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_OF_THE_SITE) or not name.startswith(unwanted)
    }
