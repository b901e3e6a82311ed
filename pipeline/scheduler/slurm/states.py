"""What squeue and sacct say about tasks, in the scheduler's own terms."""

import re
import time
from dataclasses import dataclass

from ..interface import Cause, Fate, SchedulerDown
from .client import call

_TIMEOUTS_S = (4, 8)
_PAUSE_S = 0.5
_FIELDS = "Name ArrayJobID ArrayTaskID JobID RestartCnt State TimeUsed NumCPUs Account QOS Reason"

# Any other state, even one that a later Slurm adds, counts as alive.
_ENDS: dict[str, Cause] = {
    "COMPLETED": "completed",
    "FAILED": "failed",
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "OUT_OF_MEMORY": "out of memory",
    "CANCELLED": "cancelled",
    "NODE_FAIL": "node failure",
    "BOOT_FAIL": "node failure",
    "PREEMPTED": "preempted",
}

_STUCK = {
    r"PartitionTimeLimit|.*MaxWallDurationPerJob.*": "time_min is beyond the limit; lower it",
    r"PartitionNodeLimit|PartitionConfig|BadConstraints": (
        "the partition cannot give this time, size, memory or constraint; change the request"
    ),
    r".*Max.*Per(Job|Node).*|MaxMemPerLimit": "the request is beyond a limit for one job; lower it",
    r"QOSMin.*": "the request is below the least that this QOS takes; raise it",
    r"Invalid(Account|QOS)|(Account|QOS)NotAllowed": "the account or QOS is not allowed; change it",
    r"DependencyNeverSatisfied": "the job that it follows failed",
}
_WAITING = {
    r"None": "waiting for Slurm to consider it",
    r"Priority": "waiting behind jobs of higher priority",
    r"Resources|Nodes required.*": "waiting for free nodes",
    r"Dependency": "waiting for an earlier job",
    r"JobArrayTaskLimit": "waiting its turn under max_running",
    r"BeginTime": "waiting for its start time",
    r"JobHeld.*|.*requeued held": "held until someone runs scontrol release",
    r"Partition(Down|Inactive)|ReqNodeNotAvail.*": "waiting for nodes that are down or reserved",
    r".*Grp.*(?<!Run)Min(ute)?s.*": "waiting because the allocation has too few hours left",
    r"(Assoc|QOS|Max).*": "waiting until other jobs leave room under a limit",
}


@dataclass(frozen=True)
class Task:
    """A row of squeue. `index` is None for a job that is not an array."""

    name: str
    array_id: str
    index: int | None
    job_id: str
    state: str
    reason: str
    account: str
    qos: str
    fate: Fate | None


def list_tasks(*options: str) -> list[Task]:
    """Every task that the controller remembers, ended or not, one to a row."""
    fields = ",".join(f"{field}:|" for field in _FIELDS.split()).removesuffix("|")
    command = ("squeue", "--noheader", "--array", "--all", "--states=all", f"--Format={fields}")
    for attempt, timeout_s in enumerate(_TIMEOUTS_S):
        time.sleep(attempt * _PAUSE_S)
        reply = call(*command, *options, timeout_s=timeout_s)
        if reply.status == 0 or "Invalid job id" in reply.err:
            return [_task(row) for row in reply.rows(len(_FIELDS.split())) if row[1].isdigit()]
    raise SchedulerDown(f"Slurm is not answering (squeue: {reply.complaint}). Try again later.")


def accounted_fates(*options: str) -> dict[int, Fate]:
    """The ended tasks that accounting knows, by array index; none if it is off or down."""
    fields = "--format=JobID,State,Elapsed,AllocCPUS"
    reply = call("sacct", "--noheader", "--allocations", "--parsable2", fields, *options)
    return {
        int(index[1]): fate
        for task, state, elapsed, cpus in reply.rows(4)
        if (index := re.fullmatch(r"\d+_(\d+)", task)) and (fate := _fate(state, elapsed, cpus))
    }


def explain(reason: str) -> tuple[str, bool]:
    """A pending task's reason in plain words, and whether it means that it will never start."""
    for pattern, words in _STUCK.items():
        if re.fullmatch(pattern, reason):
            return f"will never start: {words} ({reason})", True
    known = (words for pattern, words in _WAITING.items() if re.fullmatch(pattern, reason))
    return f"{next(known, 'waiting')} ({reason})", False


def duration_s(text: str) -> int | None:
    """Slurm's `[days-][hours:]minutes:seconds`; None for words such as UNLIMITED."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    if not found:
        return None
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _task(row: list[str]) -> Task:
    name, array_id, index, job_id, restarts, state, elapsed, cpus, account, qos, reason = row
    return Task(
        name=name,
        array_id=array_id,
        index=int(index) if index.isdigit() else None,
        job_id=f"{job_id}.{restarts}",
        state=state,
        reason=reason,
        account=account,
        qos=qos,
        fate=_fate(state, elapsed, cpus),
    )


def _fate(state: str, elapsed: str, cpus: str) -> Fate | None:
    cause = _ENDS.get(state.partition(" ")[0])
    return Fate(cause, (duration_s(elapsed) or 0) * int(cpus) / 3600) if cause else None
