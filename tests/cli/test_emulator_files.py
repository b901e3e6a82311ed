import json

import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli import emulator_files
from darkforest.cli.emulator_files import predict, train_table, validate_table
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import TrainingTable, write_training_table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table in which P = a b^k, and its emulator."""
    folder = tmp_path_factory.mktemp("files")
    params, k = np.random.default_rng(0).uniform(1, 2, (12, 1, 2)), np.array([1.0, 2.0])
    p1d = params[..., :1] * params[..., 1:] ** k
    table = TrainingTable(("a", "b"), params, [3.0], k, p1d, np.arange(12), "s/km", "km/s")
    write_training_table(folder / "table.h5", table)
    train_table(folder / "table.h5", "default", folder / "emulator.h5", False)
    return folder


def run(folder, text, *options):
    (folder / "points.csv").write_text(text)
    arguments = [str(folder / "points.csv"), "--redshift", "3", *map(str, options)]
    return CliRunner().invoke(predict, arguments, catch_exceptions=False)


def test_columns_are_found_by_name(folder):
    result = run(folder, "b,a\n1.5,1.4\n", "--emulator", folder / "emulator.h5", "--json")
    np.testing.assert_allclose(json.loads(result.stdout)["p1d"], [[2.1, 3.15]], rtol=1e-3)


def test_the_campaigns_emulator_is_the_default(folder, monkeypatch):
    monkeypatch.setattr(emulator_files, "latest_emulator", lambda: folder / "emulator.h5")
    last = run(folder, "a,b\n1.4,1.5\n").stdout.splitlines()[-1].split(",")
    assert [float(cell) for cell in last[:3]] == pytest.approx([1, 2, 3.15], rel=1e-3)


def test_extrapolation_is_refused_or_announced(folder):
    text, options = "a,b\n1.5,1.5\n3,1.5\n", ("--emulator", folder / "emulator.h5", "--json")
    with pytest.raises(InputError, match="line 3: a = 3 is outside"):
        run(folder, text, *options)
    result = run(folder, text, *options, "--extrapolate")
    assert json.loads(result.stdout)["covered"] == [True, False]
    assert "Extrapolating" in result.stderr
    with pytest.raises(InputError, match="line 2 has no finite prediction"):
        run(folder, "a,b\n-1,1.5\n", *options, "--extrapolate")


def test_training_never_overwrites_its_table(folder):
    with pytest.raises(InputError, match="the table itself"):
        train_table(folder / "table.h5", "default", folder / "table.h5", False)


def test_validation_against_the_datas_errors(folder, capsys):
    validate_table(folder / "table.h5", EmulatorSettings(), 3, True, data_errors=0.1)
    scores = json.loads(capsys.readouterr().out)["redshifts"][0]
    assert scores["error_over_data"] == pytest.approx(10 * scores["rms_error"])
    validate_table(folder / "table.h5", EmulatorSettings(), 3, False, data_errors=0.1)
    assert "over the data's error" in capsys.readouterr().out
