import numpy as np
import pytest
from classy import Class

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.curves import Curve, read_curve
from darkforest.pipeline.physics.models.fit import fit_transfer
from darkforest.pipeline.physics.models.settings import CurveSettings, ModelSettings
from darkforest.pipeline.physics.transfer import half_power_wavenumber, transfer_function

K = np.geomspace(0.01, 500, 200)
SHAPE = (0.03, 2.5, -3.0)
T = transfer_function(K, *SHAPE)
AXIONS = "transfer/axioncamb_transfer_z99.txt"


def cold(k):
    return 1e4 / (1 + (k / 0.02) ** 1.7)


def save(path, *columns, header="", delimiter=" "):
    np.savetxt(path, np.column_stack(columns), header=header, delimiter=delimiter)
    return path


def fitted(path, **settings):
    fit = fit_transfer(read_curve(path, CurveSettings(**settings)))
    return fit.alpha, fit.beta, fit.gamma


@pytest.mark.parametrize("alpha", [0.005, 0.1])
@pytest.mark.parametrize("beta", [1.2, 4, 10])
@pytest.mark.parametrize("gamma", [-0.3, -2, -9.5])
def test_shapes_across_the_design_are_recovered(alpha, beta, gamma):
    k = np.geomspace(1e-3, 1e4, 1000)
    fit = fit_transfer(Curve(k, transfer_function(k, alpha, beta, gamma), ""))
    assert (fit.alpha, fit.beta, fit.gamma) == pytest.approx((alpha, beta, gamma), rel=2e-3)
    assert fit.max_residual < 1e-4


def test_oscillations_past_the_first_cut_off_are_ignored_but_reported():
    ripple = 0.2 * np.sin(np.log(K / 150) * 8) ** 2 * (K > 150)
    fit = fit_transfer(Curve(K, T + ripple, ""))
    assert (fit.alpha, fit.beta, fit.gamma) == pytest.approx(SHAPE, rel=1e-3)
    assert fit.ignored_residual == pytest.approx(0.04, rel=0.05)
    fit.check(0.1, "")
    with pytest.raises(InputError, match="past k"):
        fit_transfer(Curve(K, T + 4 * ripple, "")).check(0.1, "")


def test_a_noisy_plateau_is_not_taken_for_a_cut_off():
    noise = np.random.default_rng(0).normal(0, 1e-3, len(K))
    fit = fit_transfer(Curve(K, 0.6 + 0.4 * transfer_function(K, 0.2, 4, -2) + noise, ""))
    assert fit.k_max == pytest.approx(K[-1])
    with pytest.raises(InputError, match="before k"):
        fit.check(0.1, "")


@pytest.mark.parametrize(
    ("columns", "header", "settings"),
    [
        ((K, T), "", {}),
        ((K[::-1], T[::-1]), "k [h/Mpc]  T(k)", {}),
        ((T, K), "T k", {}),
        ((K, T**2), "k T^2", {}),
        ((K, T**2), "k P/P_CDM", {}),
        ((K, T**2), "", {"quantity": "power"}),
        ((K * 0.7, T), "k[1/Mpc] T", {"h": 0.7}),
        ((K * 0.7, T), "", {"h": 0.7, "k_units": "1/Mpc"}),
        ((K, T**3, T), "k light heavy", {"column": "Heavy"}),
        ((K, K, T), "k weight T", {}),
        ((np.r_[0, K], np.r_[1, T]), "", {}),
    ],
)
def test_plain_columns(tmp_path, columns, header, settings):
    path = save(tmp_path / "t.txt", *columns, header=header)
    assert fitted(path, **settings) == pytest.approx(SHAPE, rel=2e-3)


CAMB = "k/h CDM baryon photon nu mass_nu total no_nu total_de Weyl v_CDM v_b v_b-v_c"


@pytest.mark.parametrize(
    ("header", "width", "total", "power"),
    [
        ("Transfer functions T_i(k)\n 1:k (h/Mpc)   2:d_g   3:d_b   4:d_tot   5:phi", 5, 3, 1),
        (" 1:k (h/Mpc)   2:-T_cdm/k2   3:-T_tot/k2", 3, 2, 1),
        ("Matter power spectrum P(k) at redshift z=99\n 1:k (h/Mpc)  2:P (Mpc/h)^3", 2, 1, 2),
        (CAMB, 13, 6, 1),
        ("k/h P", 2, 1, 2),
        ("", 13, 6, 1),
        ("", 7, 6, 1),
        ("", 9, 8, 1),
    ],
)
def test_boltzmann_codes_on_different_grids(tmp_path, header, width, total, power):
    def output(name, k, transfer):
        columns = [k, *[cold(k)] * (width - 1)]
        columns[total] = (-cold(k) * transfer) ** power
        return save(tmp_path / name, *columns, header=header)

    cdm = output("cdm.dat", np.geomspace(0.02, 300, 77), 1)
    assert fitted(output("model.dat", K, T), cdm=cdm) == pytest.approx(SHAPE, rel=2e-3)


@pytest.mark.parametrize(
    ("columns", "header", "message"),
    [
        ((K, cold(K)), "", "name the same output for CDM"),
        ((K[K < 5], T[K < 5]), "", "Extend the table"),
        ((K[K > 15], T[K > 15]), "", "start below the cut-off"),
        ((K,), "", "one column"),
        ((K, T, T), "", "State `column`"),
        ((np.log10(K), T), "", "not its logarithm"),
        ((K, T), "k[1/Mpc] T", "State `h`"),
        ((K, T), "k ratio", "State `quantity`"),
        ((K, T - 0.1), "k P", "not power"),
        ((np.r_[K, K], np.r_[T, T**2]), "", "one curve"),
    ],
)
def test_faults_are_named(tmp_path, columns, header, message):
    with pytest.raises(InputError, match=message):
        fitted(save(tmp_path / "t.txt", *columns, header=header))


def test_two_bare_columns_against_cdm_are_ambiguous(tmp_path):
    cdm = save(tmp_path / "cdm.dat", K, cold(K))
    with pytest.raises(InputError, match="State `quantity`"):
        fitted(save(tmp_path / "t.dat", K, cold(K) * T), cdm=cdm)


@pytest.mark.parametrize(("published", "mass_ev"), [("viel2005", 1000), ("vogel2023", 3000)])
def test_a_thermal_relic_from_class_agrees_with_the_published_fit(tmp_path, published, mass_ev):
    h, density = 0.6736, 0.12
    temperature = (4 / 11 * density * 94.06 / mass_ev) ** (1 / 3)
    warm = {"omega_cdm": 1e-8, "N_ncdm": 1, "m_ncdm": mass_ev, "T_ncdm": temperature}
    warm["ncdm_fluid_approximation"] = 3
    grid = {"P_k_max_h/Mpc": mass_ev / 80, "k_per_decade_for_bao": 10, "z_pk": 99}
    for name, matter in (("cdm", {"omega_cdm": density}), ("wdm", warm)):
        solver = Class()
        solver.set({"h": h, "output": "dTk"} | grid | matter)
        solver.compute()
        found = solver.get_transfer(99)
        solver.struct_cleanup()
        header = "   ".join(f"{i}:{key}" for i, key in enumerate(found, start=1))
        save(tmp_path / name, *found.values(), header=header)
    fit = fit_transfer(read_curve(tmp_path / "wdm", CurveSettings(cdm=tmp_path / "cdm")))
    model = load_model(ModelSettings(name="wdm", fit=published))
    shape = model.shape({"log10_mass": np.log10(mass_ev / 1000)}, h=h, omega_dm=density / h**2)[0]
    assert fit.k_half == pytest.approx(half_power_wavenumber(*shape), rel=0.02)


@pytest.mark.parametrize(("column", "k_half"), [(2, 6.31), (3, 18.39), (4, 54.07), (5, 160.2)])
def test_axioncamb_half_power(shared, column, k_half):
    fit = fit_transfer(read_curve(shared / AXIONS, CurveSettings(column=column)))
    assert half_power_wavenumber(fit.alpha, fit.beta, fit.gamma) == pytest.approx(k_half, rel=0.02)
    assert fit.gamma == -10
    fit.check(0.03, "")


def table_model(values, paths, parameter="log10_mass", h=0.6686):
    return load_model(
        ModelSettings(name="table", parameter=parameter, values=values, paths=paths, h=h)
    )


def test_a_table_of_axions_predicts_the_masses_left_out(shared, tmp_path):
    ends = save(tmp_path / "ends.txt", *np.loadtxt(shared / AXIONS).T[[0, 1, 4]])
    model = table_model([-22, -19], [ends])
    shape = model.shape({"log10_mass": np.array([-21, -20])}, h=0.6686, omega_dm=0.27)
    assert half_power_wavenumber(*shape.T) == pytest.approx([18.39, 54.07], rel=0.02)


def test_tables_of_thermal_relics_give_back_that_model(tmp_path):
    relic, masses = load_model(ModelSettings(name="wdm")), [0.6, 0.0, 1.0]
    shapes = relic.shape({"log10_mass": np.array(masses)}, h=0.7, omega_dm=0.25)
    paths = [save(tmp_path / f"{i}", K, transfer_function(K, *s)) for i, s in enumerate(shapes)]
    model = table_model(masses, paths, h=0.7)
    between = {"log10_mass": np.linspace(0, 1, 9)}
    expected = relic.shape(between, h=0.7, omega_dm=0.25)
    assert model.shape(between, h=0.7, omega_dm=0.25) == pytest.approx(expected, rel=2e-3)
    halved = expected * [0.5, 1, 1]
    assert model.shape(between, h=0.35, omega_dm=0.25) == pytest.approx(halved, rel=2e-3)
    assert model.limit.cdm_like == "high"
    assert table_model([-m for m in masses], paths).limit.cdm_like == "low"
    assert table_model(masses, paths, parameter="mixing").limit is None
    with pytest.raises(InputError, match=r"outside \[0, 1\]"):
        model.shape({"log10_mass": 1.01}, h=0.7, omega_dm=0.25)
    with pytest.raises(InputError, match="same order"):
        table_model(sorted(masses), paths)
    with pytest.raises(InputError, match="3 values need 4"):
        table_model(masses, paths[:1])
