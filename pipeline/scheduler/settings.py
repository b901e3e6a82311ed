"""What a job asks for, and what the site needs to be told."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from ..common.settings import Settings


def _matching(pattern: str, cure: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} cannot go into a batch script; {cure}")
        return text

    return AfterValidator(checked)


# The scheduler finds, orders and logs its jobs through these.
_OWN_OPTIONS = (
    *("array", "chdir", "clusters", "dependency", "error", "job-name", "kill-on-invalid-dep"),
    *("open-mode", "output", "test-only", "wait", "wrap"),
)


def _not_our_own(option: str) -> str:
    name = option.removeprefix("--").partition("=")[0]
    if any(own.startswith(name) for own in _OWN_OPTIONS):
        raise ValueError(f"darkforest must control sbatch's --{name}; remove {option!r}")
    return option


Name = Annotated[str, _matching(r"\w[\w.@+-]*", "use only letters, digits and _ . @ + -")]
Names = Annotated[str, _matching(r"\w[\w.@+,-]*", "use only letters, digits, commas and _ . @ + -")]
Constraint = Annotated[
    str, _matching(r"[\w.:,&|*!=()\[\]+-]+", "write features and operators with no spaces")
]
Module = Annotated[str, _matching(r"\w[\w./@:+-]*", "give one module name, such as gsl/2.7")]
Option = Annotated[
    str,
    _matching(
        r"--[a-z][a-z-]*(=[^\x00-\x1f\x7f\"'\\]+)?",
        "write one --option or --option=value, with no quotes or backslashes",
    ),
    AfterValidator(_not_our_own),
]


class Resources(Settings):
    """What each item of a job gets."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    nodes: int = Field(default=1, ge=1, description="Nodes for each task.")
    ranks: int = Field(
        default=1, ge=1, description="MPI ranks for each task, over all of its nodes."
    )
    threads: int = Field(default=1, ge=1, description="Threads for each rank.")
    time_min: int | None = Field(
        default=None, ge=1, description="Wall time in minutes; null takes the partition's default."
    )
    memory_mb: int | None = Field(
        default=None,
        ge=1,
        description="Memory on each node in MB; null takes the partition's default.",
    )
    account: Name | None = Field(
        default=None, description="This stage's account, if not the site's."
    )
    partition: Names | None = Field(
        default=None, description="This stage's partition, if not the site's."
    )
    qos: Name | None = Field(default=None, description="This stage's QOS, if not the site's.")
    constraint: Constraint | None = Field(
        default=None, description="This stage's node features, if not the site's."
    )

    @property
    def cores(self) -> int:
        return self.ranks * self.threads


class SchedulerSettings(Settings):
    """Where jobs run."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Literal["local", "slurm"] = Field(
        default="local", description="Run jobs on this machine (local) or through Slurm (slurm)."
    )
    account: Name | None = Field(default=None, description="The Slurm account to charge.")
    partition: Names | None = Field(default=None, description="The Slurm partition to run in.")
    qos: Name | None = Field(default=None, description="The Slurm quality of service.")
    constraint: Constraint | None = Field(
        default=None, description="Features that nodes must have."
    )
    cluster: Name | None = Field(
        default=None, description="The cluster, at sites that need sbatch -M."
    )
    modules: list[Module] = Field(
        default=[], description="Environment modules that every job loads."
    )
    setup: list[str] = Field(
        default=[], description="Shell lines that every job runs after the modules."
    )
    sbatch_options: list[Option] = Field(
        default=[], description="Further options for every Slurm job, such as --exclusive."
    )
    max_running: int | None = Field(
        default=None, ge=1, description="The most tasks of one job array that run at once."
    )
    max_queued: int | None = Field(
        default=None, ge=1, description="The most tasks that you have in Slurm's queue at once."
    )
    templates: Path | None = Field(
        default=None,
        description="A folder of batch script templates that replace the packaged ones.",
    )
    grace_s: float = Field(
        default=60,
        ge=0,
        description="Seconds to wait for the files of a job that has left Slurm's queue.",
    )
