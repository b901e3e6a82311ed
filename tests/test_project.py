"""The packaging and the manual, against the code."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest
import yaml

from darkforest.cli.main import main
from darkforest.pipeline.campaign.settings import Config, Site

from .campaigns import TINY

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [yaml.safe_load(block) for block in blocks]


def test_the_wheel_takes_every_package_and_data_file():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for name, top in settings["package-dir"].items():
        for path in (ROOT / top).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                package = ".".join(["darkforest", *path.parent.relative_to(ROOT).parts])
                assert package in settings["packages"]
                assert any(map(path.match, ["*.py", *settings["package-data"].get(name, [])])), path


def test_the_manuals_settings_are_valid():
    analyses, additions, calibration = examples("analysis.md")
    assert len(Config.model_validate(TINY | analyses).analyses) == 5
    extended = {"axion": TINY["analyses"]["axion"] | additions}
    assert Config.model_validate(TINY | {"analyses": extended} | calibration).calibration.seeds
    (site,) = examples("cluster.md")
    assert Site.model_validate(site).simulate.cores == 1024


def test_the_references_follow_the_code():
    for name, page in runpy.run_path(str(ROOT / "docs/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == page(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
    code = "\n".join(re.findall(r"`+([^`]+)`+", text))
    assert set(re.findall(r"^darkforest (?:-C \S+ )?([a-z]+)", code, re.M)) <= main.commands.keys()
