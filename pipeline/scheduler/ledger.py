"""The record of a local job, and its place in the line of jobs that share the cores."""

from dataclasses import dataclass, field
from pathlib import Path

from ..common.files import read_json, write_json
from ..common.processes import host_of, is_alive, is_here
from .interface import Cause, SchedulerDown
from .sessions import session_is_alive

_LEDGER = "local.json"
_LINE = ".local-queue"


@dataclass
class Ledger:
    """Only the job's runner writes this while it lives. Items are strings, being JSON keys."""

    folder: str
    runner: str
    budget: int
    cores: int
    max_running: int
    after: list[str]
    paired: bool
    waiting: list[str]
    running: dict[str, str] = field(default_factory=dict)
    ended: dict[str, tuple[Cause, float]] = field(default_factory=dict)

    def write(self) -> None:
        write_json(Path(self.folder) / _LEDGER, vars(self))


def read_ledger(folder: Path) -> Ledger | None:
    """The ledger as written; None if there is none, or if it was written in another folder."""
    record = read_json(folder / _LEDGER)
    return Ledger(**record) if record and record["folder"] == str(folder.resolve()) else None


def live_ledger(folder: Path) -> Ledger | None:
    """The ledger, less the items that wait for a dead runner or that died unseen."""
    ledger = read_ledger(folder)
    if ledger is None or not (ledger.waiting or ledger.running):
        return ledger
    if not is_here(ledger.runner):
        raise SchedulerDown(
            f"Job {folder.name} may still be running on {host_of(ledger.runner)}. Run this "
            f"command there or, if you know that the job has ended, delete {folder / _LEDGER}."
        )
    if not is_alive(ledger.runner):
        ledger = read_ledger(folder) or ledger  # The runner may have written just before it went.
        ledger.waiting = []
        ledger.running = {i: task for i, task in ledger.running.items() if session_is_alive(task)}
    return ledger


def join_line(folder: Path) -> list[Path]:
    """Take the first free ticket, which only one process can create; return the jobs ahead."""
    line = folder.parent / _LINE
    line.mkdir(exist_ok=True)
    ahead: list[Path] = []
    while True:
        ticket = line / str(len(ahead))
        try:
            ticket.symlink_to(Path("..", folder.name))
        except FileExistsError:
            ahead.append(ticket.resolve())
        else:
            return ahead
