"""The detached process that starts one local job's items as cores come free.

Only the first job in line with items waiting may start any, so the runners need no lock. A runner
can be killed at any moment: no item begins before it is in the ledger.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..common.processes import process_id
from .interface import JOB_ID, SCRIPT, Cause, SchedulerDown
from .ledger import Ledger, live_ledger, read_ledger
from .sessions import end_sessions

_POLL_S, _IDLE_POLL_S = 0.02, 0.1
_GATE = f'read -r {JOB_ID} && export {JOB_ID} && exec bash "$@" </dev/null'


class Runner:
    def __init__(self, ledger: Ledger, ahead: list[Path]) -> None:
        self.ledger = ledger
        self.ahead = ahead
        self.children: dict[str, tuple[subprocess.Popen[bytes], float]] = {}

    def run(self) -> None:
        while self.ledger.waiting or self.children:
            self._collect()
            if self.ledger.waiting and (slots := self._free_slots()) > 0:
                for item in self._ready()[:slots]:
                    self._start(item)
            time.sleep(_POLL_S if self.children else _IDLE_POLL_S)

    def _collect(self) -> None:
        for item, (child, began) in list(self.children.items()):
            if child.poll() is not None:
                end_sessions([self.ledger.running.pop(item)])
                del self.children[item]
                cause: Cause = "failed" if child.returncode else "completed"
                self.ledger.ended[item] = cause, time.monotonic() - began
                self.ledger.write()

    def _free_slots(self) -> int:
        own = self.ledger
        free = own.budget - own.cores * len(own.running)
        for folder in self.ahead[::-1]:
            try:
                other = live_ledger(folder)
            except SchedulerDown:  # It uses another host's cores.
                other = None
            if other and other.waiting:
                return 0
            if other and other.running:
                free -= other.cores * len(other.running)
            else:
                self.ahead.remove(folder)
        return min(free // own.cores, own.max_running - len(own.running))

    def _ready(self) -> list[str]:
        """The items whose turn has come. Paired items whose partner failed are dropped."""
        own = self.ledger
        earlier = [found for folder in own.after if (found := live_ledger(Path(folder)))]
        live = {item for other in earlier for item in (*other.waiting, *other.running)}
        if not (own.paired and earlier):
            return [] if live else own.waiting
        completed = {item for item, (cause, _) in earlier[0].ended.items() if cause == "completed"}
        if dropped := set(own.waiting) - live - completed:
            own.waiting = [item for item in own.waiting if item not in dropped]
            own.ended.update(dict.fromkeys(dropped, ("cancelled", 0.0)))
            own.write()
        return [item for item in own.waiting if item in completed]

    def _start(self, item: str) -> None:
        with Path(f"{item}.log").open("ab") as log:
            child = subprocess.Popen(
                ["bash", "-c", _GATE, "bash", SCRIPT, item],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.children[item] = child, time.monotonic()
        self.ledger.waiting.remove(item)
        self.ledger.running[item] = task = process_id(child.pid)
        self.ledger.write()
        release(child, task)


def release(child: "subprocess.Popen[bytes]", line: str) -> None:
    """Send the line that a child awaits before it does anything."""
    if child.stdin:
        with suppress(BrokenPipeError), child.stdin:
            child.stdin.write(f"{line}\n".encode())


if __name__ == "__main__":
    if (go := sys.stdin.readline()) and (written := read_ledger(Path.cwd())):
        Runner(written, [Path(folder) for folder in json.loads(go)]).run()
