import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.inference.data.load import mock_data
from darkforest.pipeline.inference.data.nuisance import SI_III_KM_S
from darkforest.pipeline.inference.data.settings import DataSettings

PLAIN = "z,k,P,sigma"


def changed(data, mean_flux=0.3, **values):
    """The data's own power after its terms, for a walker at `values` and one with no effect."""
    p1d = np.tile(data.p1d, (2, 1))
    for term in data.terms:
        named = {p.name: np.array([values.get(p.name, 0), p.fiducial]) for p in term.parameters}
        flux = np.full_like(p1d, mean_flux) if term.needs_mean_flux else None
        p1d = term.apply(p1d, named, flux)
    assert p1d[1].tolist() == data.p1d.tolist()
    return p1d[0]


def test_resolution_is_the_ratio_of_two_gaussian_windows(load, points):
    data = load(PLAIN, points, nuisance={"resolution": {"fwhm_km_s": 6}}, k_range=[0.02, 1])
    v = np.linspace(-40, 40, 2001)

    def window(fwhm):
        profile = 0.5 ** ((2 * v / fwhm) ** 2)
        return (np.cos(np.outer(data.k, v)) @ profile / profile.sum()) ** 2

    assert changed(data, resolution=0.2) == pytest.approx(data.p1d * window(7.2) / window(6))
    assert data.terms[0].sigmas == {"resolution": 0.1}
    assert data.terms[0].parameters[0].valid == (-0.5, 0.5)


def test_noise_at_each_redshift(load, points):
    noise = {"p1d_km_s": {4.2: 0.1, 4.6: 0.3}, "per_redshift": True}
    data = load(PLAIN, points, nuisance={"noise": noise})
    added = changed(data, **{"noise_z4.2": 0.5, "noise_z4.6": -0.1}) - data.p1d
    assert added == pytest.approx([0.05] * 3 + [-0.03] * 3)
    data = load(PLAIN, points, nuisance={"noise": noise}, drop_redshifts=[4.2])
    assert list(data.terms[0].sigmas) == ["noise_z4.6"]
    data = load(PLAIN, points, nuisance={"noise": {"p1d_km_s": 0.2}})
    assert changed(data, noise=0.5) == pytest.approx(data.p1d + 0.1)
    with pytest.raises(InputError, match=r"no p1d_km_s for z = 4\.6"):
        load(PLAIN, points, nuisance={"noise": {"p1d_km_s": {4.2: 0.1}}})


def test_si_iii_is_a_shifted_copy_of_the_forest():
    assert pytest.approx(2271, abs=2) == SI_III_KM_S
    delta = np.random.default_rng(0).normal(size=256)
    k = 2 * np.pi * np.fft.rfftfreq(256, SI_III_KM_S / 37)[1:]
    clean, mixed = (
        np.abs(np.fft.rfft(field)[1:]) ** 2
        for field in (delta, delta + 0.011 / 0.7 * np.roll(delta, 37))
    )
    data = mock_data(DataSettings(mock={}, nuisance={"si_iii": True}), k * 0 + 4, k, clean)
    assert changed(data, si_iii=0.011) == pytest.approx(mixed)


def test_si_iii_is_averaged_over_bins_whatever_the_cuts(load):
    k = np.arange(1, 20) * 0.003
    columns = k * 0 + 4, k, k * 0 + 20, k * 0 + 1
    data = load(PLAIN, columns, nuisance={"si_iii": True}, k_range=[0.008, 0.01])
    within = 0.009 + 0.003 * (np.arange(1000) - 499.5) / 1000
    expected = 20 * np.mean(np.abs(1 + 0.04 / 0.7 * np.exp(1j * within * SI_III_KM_S)) ** 2)
    assert changed(data, si_iii=0.04) == pytest.approx([expected])


@pytest.fixture
def with_template(load, points, tmp_path):
    def with_template(header, columns, **settings):
        path = tmp_path / "template.txt"
        np.savetxt(path, np.column_stack(columns), header=header)
        template = {"name": "patchy", "path": path, "kind": "fraction", "range": [0, 2]} | settings
        return load(PLAIN, points, nuisance={"templates": [template]})

    return with_template


def effect(z, k):
    return 0.01 * z * np.log(k)


Z, K = (grid.ravel() for grid in np.meshgrid([5, 4, 4.5], [0.2, 0.001, 0.02]))


def test_templates(with_template, points):
    z, k, p, _ = points
    for header, columns, kind, expected in [
        ("", (Z, K, effect(Z, K)), "fraction", p * (1 + 0.5 * effect(z, k))),
        ("R k z", (1 + effect(Z, K), K, Z), "ratio", p * (1 + 0.5 * effect(z, k))),
        ("k dP", (K[::3], effect(1, K[::3])), "power", p + 0.5 * effect(1, k)),
    ]:
        data = with_template(header, columns, kind=kind, sigma=0.3)
        assert changed(data, patchy=0.5) == pytest.approx(expected)
        assert data.terms[0].sigmas == {"patchy": 0.3}


@pytest.mark.parametrize(
    ("header", "columns", "settings", "message"),
    [
        ("", (Z + 0.3, K, K), {}, r"covers z from 4\.3"),
        ("", (Z, K / 4, K), {}, r"data have k = 0\.1"),
        ("", (K, K), {}, "one k twice"),
        ("", (Z, K, K, K), {}, "must hold z, k"),
        ("", (Z, np.log10(K), K), {}, "must hold z, k"),
        ("z k", (Z, K), {}, "must hold z, k"),
        ("z k[h/Mpc] t", (Z, K, K), {}, "k in s/km"),
        ("", (Z, K, K), {"name": "T0"}, "'T0' is taken"),
    ],
)
def test_wrong_templates(with_template, header, columns, settings, message):
    with pytest.raises(InputError, match=message):
        with_template(header, columns, **settings)
