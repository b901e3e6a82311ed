"""docs/tutorial.md, done as it is written. `darkforest` runs in this process, to save imports."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.main import main

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
NUMBER = r"(?<![\w^])-?\d+(?:\.\d+)?(?:e-?\d+)?"


def typed(line):
    """What one line of the shell prints."""
    program, *words = shlex.split(line)
    if program == "darkforest":
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        return result.stdout
    if program == "cd":
        os.chdir(*words)
        return ""
    command = [sys.executable if program == "python" else program, *words]
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """`shown` pairs each line of output on the page with all that the last commands printed."""
    done, printed = SimpleNamespace(root=tmp_path_factory.mktemp("tutorial"), shown=[]), ""
    with chdir(done.root):
        for prose, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE.read_text(), re.S):
            paragraph = " ".join(prose.strip().split("\n\n")[-1].split())
            if kind == "sh":
                printed = "".join(map(typed, block.splitlines()))
            elif kind == "text":
                done.shown += [(line, printed) for line in block.splitlines()]
            elif name := re.search(r"Save this as `(.+)`:$", paragraph):
                Path(name[1]).write_text(block)
            else:
                assert "Add this to the end of `analyses` in `campaign.yaml`" in paragraph
                path = Path("campaign.yaml")
                path.write_text(path.read_text().replace("\nsteering:", f"\n{block}steering:"))
    return done


def summary(walk, analysis, folder="demo/rounds/01"):
    return json.loads((walk.root / folder / "analyses" / analysis / "summary.json").read_text())


def test_the_output_is_as_shown(walk):
    """In its words, and in its limits. Other numbers vary with the processor."""
    assert len(walk.shown) == 7
    for line, printed in walk.shown:
        form = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, line)))
        assert (found := re.search(f"^{form}$", printed, re.M)), f"{line}\n{printed}"
        if limit := re.search(r"log10_mass > (\S+)", line):
            assert float(found[2]) == pytest.approx(float(limit[1]), abs=0.1), found[0]


def test_the_mock_is_recovered(walk):
    found = summary(walk, "axion")
    low, high = found["parameters"]["log10_mass"]["interval_95"]
    assert found["limit"]["cut_off_detected"] and low < -21.3 < high < low + 0.2


def test_both_models_give_a_lower_limit_with_no_new_simulation(walk):
    limits = [summary(walk, name)["limit"] for name in ("mine", "relic")]
    assert [(each["side"], each["cut_off_detected"]) for each in limits] == [("lower", False)] * 2
    assert len(list(walk.root.glob("demo/sims/*"))) == 16 + 1 + 3


def test_the_report_has_every_analysis(walk):
    report = walk.root / "demo/report"
    assert (report / "index.html").exists() and "relic" in (report / "constraints.tex").read_text()
    drawn = {path.parent.name for path in report.glob("analyses/*/fit.pdf")}
    assert drawn == {"axion", "mine", "relic"}


def test_the_imported_suite_gives_the_same_limit(walk):
    own, imported = summary(walk, "mine"), summary(walk, "mine", "suite/rounds/00")
    assert imported["limit"]["value"] == pytest.approx(own["limit"]["value"], abs=0.03)


def test_the_voids_are_the_spheres(walk):
    voids = np.genfromtxt(walk.root / "suite/voids.csv", delimiter=",", names=True)
    voids = np.sort(voids, order="radius")
    centres = np.column_stack([voids[axis] for axis in "xyz"])
    np.testing.assert_allclose(centres, [(100, 220, 220), (220, 200, 100), (80, 80, 80)], atol=10)
    assert (voids["radius"] > [30, 40, 50]).all() and (voids["radius"] < [60, 70, 80]).all()
