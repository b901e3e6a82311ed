import shutil

import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.inference.data.catalogue import PUBLISHED
from darkforest.pipeline.inference.data.load import load_data
from darkforest.pipeline.inference.data.settings import DataSettings


def published(shared, name):
    return load_data(DataSettings(name=name, path=shared / "observed" / name))


def test_boera(shared):
    data, folder = published(shared, "boera2019"), shared / "observed/boera2019"
    for label, z in (("4.2", 4.24), ("4.6", 4.58), ("5.0", 4.95)):
        path, here = folder / f"flux_power_z_{label}.dat", data.z == z
        rows = np.loadtxt(path, skiprows=5, max_rows=16)
        assert np.log10(data.k[here]) == pytest.approx(np.linspace(-2.2, -0.7, 16))
        assert data.p1d[here].tolist() == rows[:, 2].tolist()
        assert data.sigma[here] == pytest.approx(rows[:, 3], rel=1e-3)
        block = np.load(folder / f"apjaafee4/Cov_Matrixz={label}.dat")
        assert data.covariance[np.ix_(here, here)] == pytest.approx(block, rel=1e-12)
        assert not data.covariance[np.ix_(here, ~here)].any()
        alone = load_data(DataSettings(path=path))
        assert (alone.z.tolist(), alone.p1d.tolist()) == ([z] * 16, rows[:, 2].tolist())


def test_xq100_has_its_systematic_errors_on_the_diagonal(shared):
    data, folder = published(shared, "xq100"), shared / "observed/xq100"
    rows = np.loadtxt(folder / "pk_xs_final.txt")
    statistical = np.loadtxt(folder / "cov_pk_xs_final.txt")[:, 2].reshape(133, 133)
    assert np.array_equal([data.z, data.k, data.p1d], rows.T[:3])
    assert data.covariance == pytest.approx(statistical + np.diag(rows[:, 4] ** 2), rel=1e-12)
    alone = load_data(DataSettings(path=folder / "pk_xs_final.txt"))
    assert alone.sigma == pytest.approx(data.sigma, rel=1e-4)


def test_kodiaq_squad(shared):
    data = published(shared, "kodiaq-squad")
    table, matrix = DataSettings(name=data.name, path=shared / "observed" / data.name).files()
    rows = np.loadtxt(table, delimiter="|", skiprows=1, usecols=(1, 2, 3, 4))
    assert np.array_equal([data.z, data.k, data.p1d], rows.T[:3])
    assert data.sigma == pytest.approx(rows[:, 3], rel=1e-5)
    assert data.covariance == pytest.approx(np.loadtxt(matrix), rel=1e-9)


@pytest.mark.parametrize("name", PUBLISHED)
def test_files_put_in_the_cache_by_hand_are_checked(shared, cache, name):
    settings = DataSettings(name=name)
    with pytest.raises(InputError, match=f"is missing.\nRun `darkforest data fetch {name}`"):
        load_data(settings)
    shutil.copytree(shared / "observed" / name, cache / name, copy_function=shutil.copyfile)
    assert load_data(settings).reference == PUBLISHED[name].reference
    with settings.files()[0].open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match="not the published file"):
        load_data(settings)


def test_a_folder_without_the_set(tmp_path):
    with pytest.raises(InputError, match=r"pk_xs_final\.txt is missing"):
        load_data(DataSettings(name="xq100", path=tmp_path))
    with pytest.raises(InputError, match="Give the `name`"):
        load_data(DataSettings(path=tmp_path))


def test_viel_as_plain_tables_against_murgias_cdm_run(shared, load, tmp_path):
    viel = np.load(shared / "observed/viel2013/viel2013_converted.npz")
    with h5py.File(shared / "training/murgia18_abg_highz.h5") as table:
        cdm = table["p1d"][-1].ravel()
    chi_squared = 0
    for name in ("hires", "mike"):
        z, k = np.meshgrid(viel[f"{name}_z"], viel["k"], indexing="ij")
        np.savetxt(tmp_path / "inverse.txt", viel[f"{name}_inv_cov"])
        columns = z.ravel(), k.ravel(), viel[f"{name}_p1d"].ravel()
        data = load("z,k,P", columns, inverse_covariance=tmp_path / "inverse.txt")
        residual = data.p1d - cdm[: len(data.p1d)]
        chi_squared += residual @ np.linalg.solve(data.covariance, residual)
    assert chi_squared == pytest.approx(58.0, abs=0.05)
