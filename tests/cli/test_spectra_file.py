import json
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.spectra_file import FILE_OPTIONS, measure_file
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.forest.sightlines import random_fractions, read_fractions

SNAPSHOT = Path(__file__).parents[1] / "data" / "snapshot"


def run(*words):
    command = click.command("spectra")(FILE_OPTIONS(lambda **options: measure_file(**options)))
    words = ["--snapshot", SNAPSHOT, *words]
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("engine", ["native", "fake_spectra"])
def test_json_is_all_that_is_printed(engine):
    record = json.loads(
        run("--sightlines", 20, "--tau0", 1.2, "--tau0", 0.8, "--engine", engine, "--json")
    )
    assert record["z"] == pytest.approx(4.2)
    assert 5000 < record["T0_K"] < 15000 and 1 < record["gamma_igm"] < 1.7
    assert 0 < record["mean_flux_raw"] < 1
    assert record["tau0"] == [1.2, 0.8]
    assert record["tau_scale"][0] > record["tau_scale"][1]
    assert np.shape(record["p1d_km_s"]) == (2, 45) == (2, len(record["k_s_km"]))


def test_a_file_of_lines_and_the_table(tmp_path):
    np.savetxt(tmp_path / "lines.csv", random_fractions(20, seed=4), delimiter=",", header="y,z")
    record = json.loads(run("--sightlines", 20, "--seed", 4, "--modes", 6, "--json"))
    table = np.loadtxt(run("--sightlines", tmp_path / "lines.csv", "--modes", 6).splitlines())
    assert table[:, 0] == pytest.approx(record["k_s_km"], rel=1e-6)
    assert table[:, 1] == pytest.approx(record["p1d_km_s"][0], rel=1e-6)


def test_wide_pixels_keep_the_modes_that_they_hold():
    assert len(json.loads(run("--sightlines", 5, "--pixel-km-s", 10, "--json"))["k_s_km"]) == 9


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--sightlines", "0"], "--sightlines 0"),
        (["--sightlines", "-3"], "--sightlines -3"),
        (["--sightlines", "absent.txt"], "Cannot read absent.txt"),
        (["--pixel-km-s", "nan"], "--pixel-km-s nan"),
        (["--snapshot", "absent"], "absent does not exist"),
    ],
)
def test_mistakes(words, message):
    with pytest.raises(InputError, match=message):
        run(*words)


def test_named_sightline_columns_may_come_in_any_order_among_others(tmp_path):
    (path := tmp_path / "lines.csv").write_text("id,Z,y\n1,0.5,0.25\n2,0.75,0\n")
    assert read_fractions(path).tolist() == [[0.25, 0.5], [0, 0.75]]
