import subprocess
import sys

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.model import load_emulator
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import write_training_table
from darkforest.pipeline.emulator.train import train


@pytest.fixture(scope="module")
def emulator(table):
    return train(table, EmulatorSettings())


@pytest.fixture(scope="module")
def path(emulator, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "emulator.h5"
    emulator.save(path)
    return path


def test_a_loaded_emulator_predicts_as_the_saved_one(emulator, path, table):
    loaded = load_emulator(path)
    assert (loaded.recipe, loaded.k_units, loaded.p1d_units) == ("default", "h/Mpc", "km/s")
    assert (loaded.param_names, loaded.z.tolist()) == (table.param_names, [5.0, 4.2])
    before, after, points = emulator.at(4.2), loaded.at(4.2), table.params[:, 1]
    np.testing.assert_allclose(after.predict(points), before.predict(points), rtol=1e-6)
    np.testing.assert_allclose(after.predict(points).p1d, table.p1d[:, 1], rtol=0.02)
    assert np.array_equal(after.error_correlation(table.k), before.error_correlation(table.k))
    assert after.coverage.bounds == before.coverage.bounds


def test_loading_and_predicting_need_only_numpy_and_h5py(path, table):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["GPy", "scipy", "pydantic", "numba", "click", "yaml"]))
from darkforest.pipeline.emulator.model import load_emulator
print(load_emulator(sys.argv[1]).at(5).predict({table.params[:1, 0].tolist()}).p1d[0, 0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, path])
    assert float(printed) == pytest.approx(table.p1d[0, 0, 0], rel=0.02)


def test_extrapolation_must_be_asked_for(emulator, table):
    points = table.params[:2, 0].copy()
    points[1, 3] = 1.4
    with pytest.raises(InputError, match=r"Point 2 is not covered at z = 5: tau0 = 1\.4"):
        emulator.at(5).predict(points)
    assert np.isfinite(emulator.at(5).predict(points, extrapolate=True)).all()


def test_no_points_give_no_predictions(emulator):
    assert emulator.at(5).predict(np.empty((0, 7))).sigma.shape == (0, 12)


def test_mistakes_are_named(emulator, table, tmp_path):
    with pytest.raises(InputError, match=r"no redshift 4\.6\. Choose one of 5, 4\.2"):
        emulator.at(4.6)
    with pytest.raises(InputError, match="alpha, beta, gamma, tau0"):
        emulator.at(5).predict(np.ones((2, 3)))
    write_training_table(tmp_path / "table.h5", table)
    with pytest.raises(InputError, match="not an emulator"):
        load_emulator(tmp_path / "table.h5")
