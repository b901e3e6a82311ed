import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.store import read_flux, write_flux


@pytest.fixture(scope="module")
def power(real):
    return measure_snapshot(real, SpectraSettings(sightlines=20, modes=5))


def test_everything_comes_back_in_order(power, tmp_path):
    powers = [replace(power, z=6 - 0.1 * index) for index in range(12)]
    write_flux(tmp_path / "flux.h5", powers, {"key": "abc", "software": {"numpy": "2"}})
    for read, written in zip(read_flux(tmp_path / "flux.h5"), powers, strict=True):
        np.testing.assert_equal(vars(read), vars(written))
        assert list(map(type, vars(read).values())) == list(map(type, vars(written).values()))
    with h5py.File(tmp_path / "flux.h5") as file:
        assert (file.attrs["key"], file.attrs["format_version"]) == ("abc", 1)
        assert json.loads(file.attrs["software"]) == {"numpy": "2"}
        assert file["snapshots/0/p1d"].attrs["units"] == "km/s"


def test_later_formats_and_damaged_files_are_refused(power, tmp_path):
    path = tmp_path / "flux.h5"
    write_flux(path, [power], {"format_version": 99})
    with pytest.raises(InputError, match="Upgrade"):
        read_flux(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(DarkforestError, match=r"flux\.h5 is missing or damaged"):
        read_flux(path)
