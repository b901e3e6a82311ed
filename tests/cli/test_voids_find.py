import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.main import main
from darkforest.pipeline.voids.finder import find_voids
from darkforest.pipeline.voids.settings import FinderSettings
from darkforest.pipeline.voids.store import read_catalogue

from ..voids.tracer_sets import clustered

POSITIONS = 100 * clustered(3000, 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", POSITIONS)


def find(words, status=0):
    result = CliRunner().invoke(main, ["voids", "find", *words.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_csv_is_a_plain_table_of_the_default_voids(tmp_path):
    result = find("a.npy --box 100 -o out/voids.csv --json")
    rows = list(csv.DictReader((tmp_path / "out/voids.csv").read_text().splitlines()))
    expected = find_voids(POSITIONS, 100, FinderSettings())
    assert ",".join(rows[0]).startswith("x,y,z,radius,density_contrast,ellipticity,n_tracers,")
    assert [float(row["radius"]) for row in rows] == expected.radius.tolist()
    assert json.loads(result.stdout)["n_voids"] == len(expected)
    assert "with central density above 0.2" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Next: ")


@pytest.mark.parametrize(
    ("words", "changes", "prefix"),
    [
        ("--untrimmed", {"max_central_density": None, "top_level_only": False}, "untrimmed_"),
        ("--untrimmed --max-central-density 0.2", {"top_level_only": False}, "untrimmed_dencut_"),
        ("--max-central-density inf", {"max_central_density": None}, "trimmed_nodencut_"),
        (
            "--subvoids --merging-threshold inf",
            {"top_level_only": False, "merging_threshold": None},
            "untrimmed_dencut_",
        ),
        ("--min-radius-mpc-h 9", {"min_radius_mpc_h": 9}, ""),
    ],
)
def test_options_reach_every_output(tmp_path, words, changes, prefix):
    find(f"a.npy --box 100 -o v.csv -o v.h5 --vide sample_v {words}")
    for name in ("v.csv", "v.h5", f"sample_v/{prefix}centers_all_v.out"):
        assert read_catalogue(tmp_path / name).origin.finder == FinderSettings(**changes)


def test_members_of_a_subsample_are_rows_of_the_file(tmp_path):
    find("a.npy --box 100 -o v.h5 --subsample 0.5 --seed 3 --kind particles")
    read = read_catalogue(tmp_path / "v.h5", members=True)
    rows = np.sort(read.members.row)
    direct = find_voids(POSITIONS[rows], 100, FinderSettings())
    assert np.array_equal(read.radius, direct.radius)
    assert np.array_equal(read.details["core_tracer"], rows[direct.details["core_tracer"]])
    assert (read.origin.n_tracers, read.origin.tracers.seed) == (1500, 3)


def test_no_voids_is_a_result():
    result = find("a.npy --box 100 -o v.csv --min-radius-mpc-h 500")
    assert result.stdout.startswith("0 voids among 3000 tracers")
    assert "with radius below 500 Mpc/h" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.npy --box 100", "Say where the voids go"),
        ("a.npy --box 100 -o v.txt", "end the name with .csv or .h5"),
        ("v.csv --box 100 -o ./v.csv", "would replace the tracers"),
        ("a.npy -o v.csv", "Give --box"),
        ("a.npy --box 0.1 -o v.csv", "but the box is 0.1"),
        ("a.npy --box -1 -o v.csv", "positive length"),
        ("a.npy --box 100 -o v.csv --merging-threshold 0", "is ambiguous"),
        ("a.npy --box 100 -o v.csv --merging-threshold nan", "--merging-threshold nan"),
        ("a.npy --box 100 -o v.csv --subsample 2", "--subsample 2"),
    ],
)
def test_mistakes_take_one_line_and_write_nothing(tmp_path, words, message):
    (line,) = find(words, status=2).stderr.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]


def test_the_finder_needs_no_pytorch(tmp_path):
    code = "import sys; sys.modules.update(torch=None, optuna=None); "
    code += "from darkforest.cli.main import main; main()"
    words = ["voids", "find", "a.npy", "--box", "100", "-o", "v.h5"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    assert len(read_catalogue(tmp_path / "v.h5"))
