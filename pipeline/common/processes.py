"""Processes, known by ids that a reused pid does not match."""

import ctypes
import signal
import socket
import sys
import time

import psutil

_PR_SET_PDEATHSIG = 1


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


def die_with_parent() -> None:
    """As `preexec_fn`: end the child even if its parent is killed outright. Only Linux can."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
