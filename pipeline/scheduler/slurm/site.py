"""The limits of a cluster, and the requests that they rule out."""

import os
import re
import shutil
from functools import cached_property

from ..interface import SchedulerDown
from ..settings import Resources, SchedulerSettings
from .accounts import Limits, excesses, users_limits
from .client import call, cluster_option
from .script import request
from .states import duration_s, list_tasks

_COMMANDS = ("sbatch", "squeue", "scancel", "scontrol", "sinfo")


class Site:
    def __init__(self, settings: SchedulerSettings) -> None:
        self.settings = settings
        self.cluster = cluster_option(settings.cluster)

    def max_items(self) -> int:
        most = int(self._config["MaxArraySize"])
        tasks = re.search(r"max_array_tasks=(\d+)", self._config.get("SchedulerParameters", ""))
        return min(most, int(tasks[1])) if tasks else most

    def room(self) -> int | None:
        """Every array task counts against a submit limit, throttled or not.

        A limit of a stage's own account or QOS comes to light as a refusal that is `full`.
        """
        accounted = [limits for limits in self._limits(Resources()) if limits.queued is not None]
        caps = [Limits(queued=self.settings.max_queued), *accounted[:1]]
        if all(cap.queued is None for cap in caps):
            return None
        live = [t for t in list_tasks(f"--user={os.getuid()}", *self.cluster) if not t.fate]
        return min(
            max(0, cap.queued - sum(map(cap.counts, live)))
            for cap in caps
            if cap.queued is not None
        )

    def problems(self, resources: Resources) -> list[str]:
        if missing := [name for name in _COMMANDS if not shutil.which(name)]:
            return [f"PATH has no {', '.join(missing)}. Add Slurm, or use the local scheduler."]
        try:
            found = self._partition_problems(resources)
            found += excesses(resources, self._limits(resources))
            if self.max_items() == 0:
                found.append("This cluster has no job arrays. Ask for a MaxArraySize above 0.")
        except SchedulerDown as error:
            return [str(error)]
        if resources.ranks < resources.nodes:
            found.append(
                f"{resources.ranks} ranks cannot fill {resources.nodes} nodes. "
                "Set ranks to the total over all nodes."
            )
        return found or self._trial(resources)

    def _trial(self, resources: Resources) -> list[str]:
        options = request(resources, self.settings)
        reply = call("sbatch", "--test-only", "--wrap=true", *options, *self.cluster)
        if reply.status == 0:
            return []
        return [f"Slurm refuses {' '.join(options)}: {reply.complaint}. Change the request."]

    def _partition_problems(self, resources: Resources) -> list[str]:
        """What sbatch accepts, even as a trial, and then never starts."""
        reply = call("sinfo", "--noheader", "--all", "--format=%P|%a|%l|%s", *self.cluster)
        if reply.status != 0:
            raise SchedulerDown(f"Slurm is not answering (sinfo: {reply.complaint}).")
        partitions = {name.rstrip("*"): limits for name, *limits in reply.rows(4)}
        default = next((name[:-1] for name, *_ in reply.rows(4) if name.endswith("*")), "")
        found = []
        for name in (resources.partition or self.settings.partition or default).split(","):
            if name not in partitions:
                wanted = f"partition {name}" if name else "default partition"
                return [f"There is no {wanted}. Set partition to one of {', '.join(partitions)}."]
            if not (problems := _beyond(resources, name, *partitions[name])):
                return []
            found += problems
        return found

    @cached_property
    def _config(self) -> dict[str, str]:
        reply = call("scontrol", *self.cluster, "show", "config")
        if reply.status != 0:
            raise SchedulerDown(f"Slurm is not answering (scontrol: {reply.complaint}).")
        return dict(re.findall(r"^(\w+) *= (.*)$", reply.out, re.MULTILINE))

    def _limits(self, resources: Resources) -> list[Limits]:
        if "limits" not in self._config.get("AccountingStorageEnforce", ""):
            return []
        return users_limits(
            cluster=self._config["ClusterName"],
            account=resources.account or self.settings.account,
            partition=resources.partition or self.settings.partition,
            qos=resources.qos or self.settings.qos,
        )


def _beyond(resources: Resources, name: str, state: str, wall: str, size: str) -> list[str]:
    found = []
    if state != "up":
        found.append(f"The partition {name} is {state}. Choose another, or wait.")
    limit_s = duration_s(wall)
    if limit_s and resources.time_min and resources.time_min * 60 > limit_s:
        found.append(
            f"time_min is {resources.time_min}, and the partition {name} allows "
            f"{limit_s // 60}. Lower it."
        )
    fewest, _, most = size.partition("-")
    if not int(fewest) <= resources.nodes <= float((most or fewest).replace("infinite", "inf")):
        found.append(f"nodes is {resources.nodes}, and the partition {name} allows {size}.")
    return found
