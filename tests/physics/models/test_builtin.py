import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial import ConvexHull

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.settings import ModelSettings
from darkforest.pipeline.physics.transfer import half_power_wavenumber, transfer_function

FIDUCIAL = {"h": 0.6686, "omega_dm": 0.121324 / 0.6686**2}
SCATTERING = {"name": "scattering", "mass_ev": 1e9}
VOGEL = {"name": "wdm", "fit": "vogel2023"}
VOGEL_PIVOT = {"h": 0.6736, "omega_dm": 0.12 / 0.6736**2}


def model(given):
    return load_model(ModelSettings.model_validate(given))


@pytest.mark.parametrize(
    ("given", "values", "cosmology", "expected", "digits"),
    [
        ("ula", {"log10_mass": -19}, FIDUCIAL, (5.20867e-3, 5.85795, -1.29628), 5e-6),
        (SCATTERING, {"log10_sigma": -27}, FIDUCIAL, (0.0097076, 1.66730, -4.46), 1e-5),
        ("wdm", {"log10_mass": np.log10(2)}, FIDUCIAL, (0.02166, 2.24, -5 / 1.12), 1e-4),
        (
            "wdm",
            {"log10_mass": np.log10(2)},
            {"h": 0.7, "omega_dm": 0.25},
            (0.0227, 2.24, -4.46),
            1e-3,
        ),
        (VOGEL, {"log10_mass": 0}, VOGEL_PIVOT, (0.0437, 2.098, -5 / 1.049), 1e-12),
        (
            VOGEL | {"spin": "3/2"},
            {"log10_mass": 1},
            VOGEL_PIVOT,
            (0.0345 / 10**1.195, 2.05, -5 / 1.025),
            1e-12,
        ),
        ("free", {"alpha": 0.1, "beta": 3, "gamma": -1}, FIDUCIAL, (0.1, 3, -1), 0),
    ],
)
def test_check_values(given, values, cosmology, expected, digits):
    assert model(given).shape(values, **cosmology)[0] == pytest.approx(expected, rel=digits)


def test_axion_half_power():
    shape = model("ula").shape({"log10_mass": np.arange(-22, -18)}, **FIDUCIAL)
    assert half_power_wavenumber(*shape.T) == pytest.approx([6.26, 18.25, 54.04, 156.9], rel=1e-3)
    assert shape[0, 0] == pytest.approx(0.1033, abs=5e-5)


@pytest.mark.parametrize(("given", "value"), [("ula", -21), (SCATTERING, -27)])
def test_cut_off_is_fixed_in_physical_units(given, value):
    chosen, h = model(given), np.array([0.6, 0.75])
    shape = chosen.shape({chosen.limit.parameter: value}, h=h, omega_dm=0.27)
    low, high = half_power_wavenumber(*shape.T) * h
    assert low == pytest.approx(high)


@pytest.mark.parametrize("given", ["ula", "wdm", VOGEL, SCATTERING])
def test_limits_point_towards_cdm_and_ranges_are_enforced(given):
    chosen = model(given)
    (parameter,) = chosen.parameters
    low, high = parameter.valid
    shape = chosen.shape({chosen.limit.parameter: np.linspace(low, high, 32)}, **FIDUCIAL)
    direction = {"high": 1, "low": -1}[chosen.limit.cdm_like]
    assert (direction * np.diff(half_power_wavenumber(*shape.T)) > 0).all()
    for wrong in (low - 1e-6, high + 1e-6, np.nan):
        with pytest.raises(InputError, match=f"{parameter.name} = .* is outside"):
            chosen.shape({parameter.name: np.array([low, wrong])}, **FIDUCIAL)
    with pytest.raises(InputError, match=f"needs a value of {parameter.name}"):
        chosen.shape({}, **FIDUCIAL)


def test_cdm_has_no_cut_off_at_any_point_of_a_batch():
    shape = model("cdm").shape({"n_s": np.ones(5)}, **FIDUCIAL)
    assert transfer_function(1e3, *shape.T).tolist() == [1] * 5


def test_free_ranges():
    wide = model({"name": "free", "ranges": {"alpha": [0, 0.2]}})
    assert [each.valid for each in wide.parameters] == [(0, 0.2), (1, 10), (-10, 0)]
    with pytest.raises(InputError, match="range of gamma"):
        model({"name": "free", "ranges": {"gamma": [-1, 1]}})


def test_scattering_holds_in_the_hull_of_its_fitted_points(shared):
    points = np.loadtxt(shared / "transfer/dm_proton_alpha_fits.txt")[:-1]
    planes = ConvexHull(points[:, :2]).equations
    for x in np.arange(4, 11.1, 0.5):
        low, high = model({"name": "scattering", "mass_ev": 10**x}).parameters[0].valid
        for s, inside in ((low, True), (high, True), (low - 1e-3, False), (high + 1e-3, False)):
            assert (planes @ [x, s, 1] < 1e-9).all() == inside
    alpha = [
        model({"name": "scattering", "mass_ev": 10**x}).shape({"log10_sigma": s}, **FIDUCIAL)[0, 0]
        for x, s, _ in points
    ]
    assert np.sqrt(np.mean((alpha / points[:, 2] - 1) ** 2)) == pytest.approx(0.08, abs=0.005)


def test_scattering_mass_must_be_in_ev():
    with pytest.raises(InputError, match="in eV"):
        model({"name": "scattering", "mass_ev": 1})


TABLE = {"name": "table", "parameter": "x", "values": [1, 2], "paths": ["a", "b"], "h": 0.7}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("axion", "'ula', 'wdm'"),
        ("scattering", "needs mass_ev"),
        ({"name": "ula", "fit": "vogel2023"}, "takes no fit"),
        ({"name": "wdm", "spin": "3/2"}, "set fit to vogel2023"),
        (TABLE | {"values": [1, 1]}, "each different"),
        (TABLE | {"values": [1, 2, 3]}, "as many paths"),
        (TABLE | {"paths": ["a"], "cdm": "c"}, "drop cdm"),
    ],
)
def test_wrong_settings(given, message):
    with pytest.raises(ValidationError, match=message):
        ModelSettings.model_validate(given)


@pytest.mark.parametrize(
    ("given", "files"), [("ula", []), ("m.py", ["m.py"]), (TABLE | {"cdm": "c"}, ["a", "b", "c"])]
)
def test_settings_list_their_files_and_survive_saving(given, files):
    settings = ModelSettings.model_validate(given)
    assert list(map(str, settings.files())) == files
    assert ModelSettings.model_validate(settings.model_dump(mode="json")) == settings


def test_settings_import_no_numpy():
    code = "import sys, darkforest.pipeline.inference.data.settings; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
