"""The limits that accounting puts on a user. Where sacctmgr is closed to users, none are seen."""

import getpass
from dataclasses import dataclass, field

from ..settings import Resources
from .client import call
from .states import Task, duration_s

_SHOW = ("sacctmgr", "--noheader", "--parsable2", "show")


@dataclass(frozen=True)
class Limits:
    """Those of one account or one QOS. `per_job` is keyed by time_min, nodes and cores."""

    account: str = ""
    qos: str = ""
    queued: int | None = None
    per_job: dict[str, int] = field(default_factory=dict)

    def counts(self, task: Task) -> bool:
        return self.account in ("", task.account) and self.qos in ("", task.qos)


def users_limits(
    *, cluster: str, account: str | None, partition: str | None, qos: str | None
) -> list[Limits]:
    """The limits of the QOS, then those of the account. Slurm applies the first that is set."""
    fields = "Cluster,DefaultAccount,Account,Partition,DefaultQOS,MaxSubmitJobs,MaxWall,MaxTRES"
    associations = call(*_SHOW, "user", getpass.getuser(), "withassoc", f"format={fields}").rows(8)
    found = []
    for its_cluster, usual, name, its_partition, usual_qos, *limits in associations:
        ours = its_cluster == cluster and name == (account or usual).lower()
        if ours and its_partition in ("", partition):
            qos = qos or usual_qos
            found.append(_limits(limits, account=name))
    services = call(*_SHOW, "qos", "format=Name,MaxSubmitJobsPerUser,MaxWall,MaxTRES").rows(4)
    wanted = (qos or "normal").lower()
    return [_limits(limits, qos=name) for name, *limits in services if name == wanted] + found


def excesses(resources: Resources, limits: list[Limits]) -> list[str]:
    found = []
    asked = {"time_min": resources.time_min, "nodes": resources.nodes, "cores": resources.cores}
    for key, value in asked.items():
        first = next((own for own in limits if key in own.per_job), None)
        if first and value and value > first.per_job[key]:
            whose = f"QOS {first.qos}" if first.qos else f"account {first.account}"
            found.append(
                f"{key} is {value}, and the {whose} allows {first.per_job[key]}. Lower it."
            )
    return found


def _limits(cells: list[str], *, account: str = "", qos: str = "") -> Limits:
    queued, wall, trackable = cells
    names = {"node": "nodes", "cpu": "cores"}
    pairs = (pair.partition("=") for pair in trackable.split(","))
    per_job = {
        names[name]: int(most) for name, _, most in pairs if name in names and most.isdigit()
    }
    if wall_s := duration_s(wall):
        per_job["time_min"] = wall_s // 60
    return Limits(account, qos, int(queued) if queued else None, per_job)
