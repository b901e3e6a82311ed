import numpy as np
import pytest
from pydantic import ValidationError

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.simulation.inputs import k_max_per_mpc
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.simulation.settings import SimulationSettings


def test_the_cut_off_multiplies_the_power_and_nothing_else(make_inputs):
    cdm, warm = make_inputs("cdm"), make_inputs("warm", {"alpha": 0.05, "beta": 3, "gamma": -2})
    (k, full), (_, cut) = (np.loadtxt(each / "linear_power.txt").T for each in (cdm, warm))
    np.testing.assert_allclose(cut / full, (1 + (0.05 * k) ** 3) ** -4, rtol=1e-6)
    for name in ("linear_transfer.txt", "TREECOOL", "genic.param", "gadget.param"):
        assert (cdm / name).read_text() == (warm / name).read_text()
    assert np.loadtxt(cdm / "linear_transfer.txt").shape[1] == 16


def test_a_s_is_the_amplitude_at_two_per_mpc(make_inputs):
    low, high = make_inputs("low", {"n_s": 0.9}), make_inputs("high", {"n_s": 0.995, "A_s": 2e-9})
    (k, first), (_, second) = (np.loadtxt(each / "linear_power.txt").T for each in (low, high))
    assert np.interp(2 / 0.6686, k, second / first) == pytest.approx(2 / 1.8296, rel=1e-4)


def test_parameter_files(make_inputs):
    inputs = {"omega_m": 0.26, "heat_amplitude": 2.5, "heat_slope": -0.75}
    extra = {"nmesh": 48, "ShortRangeForceWindowType": "erfc", "OutputPotential": True}
    folder = make_inputs(inputs=inputs, gadget=extra, redshifts=[4.2, 5], self_shielding=True)
    genic, gadget = read_params(folder / "genic.param"), read_params(folder / "gadget.param")
    for file in (genic, gadget):
        h_squared = file.number("HubbleParam") ** 2
        assert file.number("Omega0") * h_squared == pytest.approx(0.14345)
        assert file.number("OmegaBaryon") * h_squared == pytest.approx(0.022126)
    assert genic.number("BoxSize") == 2500
    assert gadget.numbers("OutputList") == pytest.approx([1 / 6, 1 / 5.2])
    names = ("HeliumHeatAmp", "HeliumHeatExp", "SelfShieldingOn", "Nmesh", "OutputPotential")
    assert [gadget.number(name) for name in names] == [2.5, -0.75, 1, 48, 1]
    assert (folder / "gadget.param").read_text().lower().count("nmesh") == 1


def test_linear_theory_reaches_the_corner_of_the_mesh():
    reach = k_max_per_mpc(SimulationSettings(), least_omega_m=0.26) / 0.7428
    assert reach == pytest.approx(np.sqrt(3) * np.pi * 1024 / 10, rel=0.01)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"omega0": 0.3}, "set by inputs"),
        ({"Asmth": "1\nOmega0 = 1"}, "one line"),
        ({"CpuFile": "a#b"}, "start a comment"),
        ({"A b": 1}, "not the name"),
    ],
)
def test_extra_settings_stay_what_they_are(extra, message):
    with pytest.raises(ValidationError, match=message):
        SimulationSettings(gadget=extra)


def test_parameter_files_are_read_as_mp_gadget_reads_them(tmp_path):
    path = tmp_path / "x.param"
    path.write_bytes(b"% title\r\nBoxSize\t2500 # kpc/h\r\n\r\nngrid=16\r\nName = a b\r\n")
    read = read_params(path)
    assert (read.number("boxsize"), read.number("Ngrid"), read.text("Name")) == (2500, 16, "a b")
    with pytest.raises(InputError, match="does not set Seed"):
        read.number("Seed")
    with pytest.raises(InputError, match="must be a number"):
        read.number("Name")
