"""Sessions of processes on this host, known by ids that a reused pid does not match."""

import os
import signal
import socket
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from .interface import JOB_ID

_PATIENCE_S = 3


def process_id(pid: int) -> str:
    """`host:pid:start`. The start counts from boot, so that setting the clock does not move it."""
    booted = psutil.boot_time()
    return f"{socket.gethostname()}:{pid}:{psutil.Process(pid).create_time() - booted:.2f}"


def host_of(identity: str) -> str:
    return identity.rsplit(":", 2)[0]


def is_here(identity: str) -> bool:
    return host_of(identity) == socket.gethostname()


def pid_of(identity: str) -> int:
    return int(identity.rsplit(":", 2)[1])


def is_alive(identity: str) -> bool:
    pid = pid_of(identity)
    try:
        return process_id(pid) == identity and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def age_s(identity: str) -> float:
    """How long a process has run; 0 if it has gone."""
    start = psutil.boot_time() + float(identity.rsplit(":", 2)[2])
    return max(0.0, time.time() - start) if is_alive(identity) else 0.0


def session_is_alive(leader: str) -> bool:
    return is_alive(leader) or bool(_members(leader))


def end_sessions(leaders: Iterable[str]) -> None:
    """Terminate all that these processes started, and kill whatever is slow to go."""
    members = [member for leader in leaders for member in _members(leader)]
    sessions = set()
    for member in members:
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            sessions.add(os.getsid(member.pid))
            member.send_signal(signal.SIGTERM)
    began = time.monotonic()
    while members and (waited := time.monotonic() - began) < 2 * _PATIENCE_S:
        time.sleep(0.01)
        members = _in_sessions(sessions)
        for member in members if waited > _PATIENCE_S else ():
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _members(leader: str) -> list[psutil.Process]:
    """The whole session, since mpirun gives each rank a process group of its own.

    Once the leader has gone, the id in a member's environment shows that the session is its own.
    """
    members = _in_sessions({pid_of(leader)})
    if is_alive(leader):
        return members
    for member in members:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if member.environ().get(JOB_ID) == leader:
                return members
    return []


def _in_sessions(sessions: set[int]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError, psutil.NoSuchProcess):
            if os.getsid(pid) in sessions:
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
    return found
