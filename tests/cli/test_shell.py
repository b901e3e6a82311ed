"""Completion in a real bash, and what the quick commands import."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

COMPLETE = """
complete_words() {
    COMP_WORDS=(darkforest "$@") COMP_CWORD=$# COMPREPLY=()
    $(complete -p darkforest | sed 's/.* -F \\([^ ]*\\).*/\\1/') darkforest
    echo "${COMPREPLY[*]}"
}
complete_words rep
complete_words init here --preset re
complete_words -C mine sample --analysis ''
complete_words -C absent sample --analysis ''
"""


def test_bash_completes_commands_choices_and_analyses(fresh, tmp_path):
    fresh.configure(analyses={"relic": {"model": "wdm", "data": "boera2019"}})
    fresh.copy_to(tmp_path / "mine")
    program = tmp_path / "darkforest"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m darkforest.cli "$@"\n')
    program.chmod(0o755)
    page = (Path(__file__).parents[2] / "docs/report.md").read_text()
    install = re.search(r"^_DARKFOREST_COMPLETE=bash_source.*\n.*", page, re.MULTILINE)[0]
    done = subprocess.run(
        ["bash", "-c", install + COMPLETE],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("report\nrehearsal\naxion relic\n\n", "")


@pytest.mark.parametrize(
    ("word", "allowed"), [("--help", set()), ("status", {"pydantic", "yaml", "jinja2"})]
)
def test_quick_commands_import_nothing_heavy(fresh, word, allowed):
    command = [sys.executable, "-X", "importtime", "-m", "darkforest.cli", "-C", fresh.root, word]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    found = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    heavy = {"numpy", "rich", "matplotlib", "h5py", "jinja2", "pydantic", "yaml"}
    assert "click" in found and found & heavy <= allowed
