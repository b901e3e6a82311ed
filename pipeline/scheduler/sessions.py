"""Sessions of processes on this host, each known by the id of its leader."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from ..common.processes import is_alive, pid_of
from .interface import JOB_ID

_PATIENCE_S = 3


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
