import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

from darkforest.pipeline.common import progress

WORK = """
import logging, sys
from darkforest.pipeline.common import progress
progress._LEAST_PAUSE_S = progress._MOST_PAUSE_S = progress._REDRAW_S = 0
progress.log_to_stderr()
for outer in progress.tracked(range(2), "Runs of [bold]x"):
    for inner in progress.tracked("abc", "Steps"):
        logging.getLogger("darkforest").info("at [/%s]", inner)
print("result", "rich" in sys.modules)
"""


def test_a_batch_log_gets_plain_dated_lines():
    done = subprocess.run([sys.executable, "-c", WORK], capture_output=True, text=True, check=True)
    lines = done.stderr.splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [ -~]+$", line) for line in lines)
    assert lines[-1].endswith("Runs of [bold]x: 2 of 2") and done.stdout == "result False\n"


def test_a_terminal_gets_bars_with_the_log_above_them():
    reader, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [sys.executable, "-c", WORK], stdout=subprocess.PIPE, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(reader, 65536):
                shown += chunk
        assert process.stdout.read() == b"result True\n"
    os.close(reader)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert re.search(r"Runs of \[bold\]x \W+ 1 of 2 .*\s+Steps +\W+ 2 of 3", text)
    assert len(re.findall(r"\r\d\d:\d\d:\d\d at \[/c\]\r\n", text)) == 2
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is left hidden"


def test_lines_thin_out_and_quick_work_is_silent(monkeypatch):
    lines, clock = [], [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(progress.log, "info", lambda *words: lines.append(words))
    assert list(progress.tracked(range(100), "Quick")) == list(range(100)) and not lines
    for clock[0] in progress.tracked(range(3600), "An hour"):
        pass
    assert 30 < len(lines) < 70 and lines[-1][-1] == "3600 of 3600"
