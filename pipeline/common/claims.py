"""Exclusive claims on work, safe on network file systems.

A claim is a folder that holds one file naming its owner. It is made whole under another name and
renamed into place, which succeeds only where there is no folder or an empty one. Breaking a claim
deletes that one file, whose name is unique, so it can never remove a claim made in the meantime.
"""

import errno
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from .errors import DarkforestError
from .files import read_json, write_json
from .processes import host_of, is_alive, is_here, pid_of, process_id

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 3.0

#: Says whether a batch job on another host may still be running.
JobAlive = Callable[[str], bool]


class Busy(DarkforestError):
    """Someone else holds the claim."""


@dataclass(frozen=True)
class Owner:
    """`folder` is the claim's inode: a copy of a claim has another, and binds nobody."""

    process: str
    job_id: str | None
    folder: int

    def may_be_alive(self, claim: Path, job_alive: JobAlive) -> bool:
        if claim.stat().st_ino != self.folder:
            return False
        if is_here(self.process):
            return is_alive(self.process)
        return self.job_id is None or job_alive(self.job_id)


def _unknown(job_id: str) -> bool:
    return True


def holder(claim: Path, *, job_alive: JobAlive = _unknown) -> Owner | None:
    """Who holds a claim, unless they are known to be dead."""
    with suppress(FileNotFoundError):
        for owner in _owners(claim).values():
            if owner.may_be_alive(claim, job_alive):
                return owner
    return None


@contextmanager
def claimed(
    claim: Path, *, job_id: str | None = None, job_alive: JobAlive = _unknown, wait_s: float = 0
) -> Iterator[None]:
    """Hold a claim, waiting up to `wait_s` for its owner to finish. Raises Busy."""
    name = f"{uuid.uuid4().hex}.json"
    draft = claim.with_name(f".{claim.name}.{name}.tmp")
    draft.mkdir(parents=True)
    try:
        owner = Owner(process_id(os.getpid()), job_id, draft.stat().st_ino)
        write_json(draft / name, asdict(owner))
        _acquire(draft, claim, job_alive, deadline=time.monotonic() + wait_s)
        yield
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        (claim / name).unlink(missing_ok=True)
        with suppress(OSError):
            claim.rmdir()


def _acquire(draft: Path, claim: Path, job_alive: JobAlive, *, deadline: float) -> None:
    pause_s = 0.02
    while True:
        try:
            draft.rename(claim)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        with suppress(FileNotFoundError):
            for record, owner in _owners(claim).items():
                if not owner.may_be_alive(claim, job_alive):
                    record.unlink()
                    continue
                busy = (
                    f"Process {pid_of(owner.process)} on {host_of(owner.process)} is working in "
                    f"{claim.parent}. Wait for it or, if it has ended, delete {claim}."
                )
                if time.monotonic() >= deadline:
                    raise Busy(busy)
                if pause_s < _LONGEST_PAUSE_S <= 1.5 * pause_s:
                    log.warning("%s", busy)
                time.sleep(pause_s := min(1.5 * pause_s, _LONGEST_PAUSE_S))


def _owners(claim: Path) -> dict[Path, Owner]:
    records = ((path, read_json(path)) for path in claim.iterdir())
    return {path: Owner(**record) for path, record in records if record}
