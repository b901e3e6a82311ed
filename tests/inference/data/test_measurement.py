import numpy as np
import pytest
from pydantic import ValidationError

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.inference.data.flux import FluxData
from darkforest.pipeline.inference.data.load import mock_data
from darkforest.pipeline.inference.data.settings import DataSettings

PLAIN = "z,k,P,sigma"
SHUFFLE = [4, 0, 5, 2, 1, 3]


def as_array(data):
    return np.array([data.z, data.k, data.p1d, data.sigma])


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [
        (PLAIN, ","),
        ("", " "),
        ("\ufeffZ;K;PK;ERR", ";"),
        ("My 12 quasars, 2024\n\nredshift\tk (s/km)\tP_F(k) (km/s)\tError", "\t"),
        ("# z  k [s/km]  P1D [km/s]  e_P1D [km/s]", " "),
        ("z k [s km^-1] P [km s^-1] dP", " "),
        ("z,k_s_km,p1d_km_s,sigma_km_s", ","),
        ("z,k,P,sigma\n-,s/km,km/s,km/s", ","),
        ("$z$|$k$|$P_{\\rm F}$|$\\sigma_P$\n---|---|---|---", "|"),
        ("z,wavenumber,flux power,\N{GREEK SMALL LETTER SIGMA}", ","),
    ],
)
def test_headers_as_people_write_them(load, points, header, delimiter):
    shuffled = [column[SHUFFLE] for column in points]
    data = load(header, shuffled, delimiter=delimiter, footer="Note. See section 3.")
    assert as_array(data) == pytest.approx(np.array(points))


def test_other_ways_to_tabulate_the_same_points(load, points):
    z, k, p, sigma = points
    velocity = 100 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7) / (1 + z)

    def in_mpc(v):
        return z, k * v, p / v, sigma / v

    dimensionless = z, k, k * p / np.pi, k * sigma / np.pi
    for header, columns, settings in [
        ("sigma,P,n_qso,k,z", (sigma, p, z * 9, k, z), {}),
        ("z,log k,P,sigma", (z, np.log10(k), p, sigma), {}),
        ("z,ln(k),P,sigma", (z, np.log(k), p, sigma), {}),
        (PLAIN, (z, np.log10(k), p, sigma), {"k_scale": "log10"}),
        ("z,k,kP(k)/pi,sigma", dimensionless, {}),
        ("z,k,\N{GREEK CAPITAL LETTER DELTA}\N{SUPERSCRIPT TWO},err", dimensionless, {}),
        (PLAIN, dimensionless, {"quantity": "kP/pi"}),
        ("z,k,P,stat,syst", (z, k, p, 0.6 * sigma, 0.8 * sigma), {}),
        ("z,k,P,e_stat,e_syst,e_total", (z, k, p, sigma / 2, sigma / 2, sigma), {}),
        ("z,k,P,P_corrected,sigma", (z, k, p / 2, p, sigma), {}),
        ("z,k [h/Mpc],P [Mpc/h],sigma", in_mpc(velocity), {"omega_m": 0.3}),
        (PLAIN, in_mpc(velocity * 0.7), {"k_units": "1/Mpc", "omega_m": 0.3, "h": 0.7}),
        ("a,b,c,d", (k, z, sigma, p), {"columns": {"z": 2, "k": "A", "p1d": 4, "errors": "c"}}),
    ]:
        assert as_array(load(header, columns, **settings)) == pytest.approx(np.array(points))


@pytest.mark.parametrize(
    ("title", "footer", "settings"),
    [
        ("Power at z = 4.24.", "", {}),
        ("Bin centered at z = 4.2", r"The mean redshift is $\bar{z}=4.24$.", {}),
        ("Bin at z = 4.2", "", {"redshift": 4.24}),
    ],
)
def test_one_redshift_without_a_column(load, points, title, footer, settings):
    columns = [column[:3] for column in points[1:]]
    data = load(f"{title}\nk,P,sigma", columns, footer=footer, **settings)
    assert data.z.tolist() == [4.24] * 3


def test_ambiguity_and_faults_say_what_to_state(load, points):
    z, k, p, sigma = points
    one_z = k[:3], p[:3], sigma[:3]
    for header, columns, settings, message in [
        (PLAIN, (z, np.log10(k), p, sigma), {}, "line 2 has k = -2.*`k_scale`"),
        (PLAIN, (z, k * 130, p, sigma), {}, "`k_units`"),
        ("k is in h/Mpc\n" + PLAIN, points, {}, "`k_units`"),
        (PLAIN, (z, k, k * p / np.pi, sigma), {}, "`quantity`"),
        (PLAIN, (z, k, np.log10(p) - 3, sigma), {}, "not its logarithm"),
        ("z,k [h/Mpc],P,sigma", points, {}, "`omega_m`"),
        ("z,k [1/Mpc],P,sigma", points, {"omega_m": 0.3}, "`omega_m` and `h`"),
        ("z,k [s/km],P [Mpc/h],sigma", points, {}, "mixes units"),
        ("z,k [1e-3 s/km],P,sigma", points, {}, "known name for k"),
        ("z,k,log P,sigma", points, {}, "known name for p1d"),
        ("z,k,P,sigma [%]", points, {}, "known name for errors"),
        ("z,k,P,sigma/P", points, {}, "known name for errors"),
        ("z,k,P,variance", points, {}, "known name for errors"),
        ("z,k,P,P1D,sigma", (z, k, p, p, sigma), {}, "'P' or 'P1D'"),
        ("z,k,P,err,sigma", (*points, sigma), {}, "'err' or 'sigma'"),
        ("", (*points, sigma), {}, "5 columns have no header"),
        ("", (p, k, z, sigma), {}, "no redshift"),
        ("k,P,sigma", one_z, {}, "State `redshift`"),
        ("z = 4.0-4.4\nk,P,sigma", one_z, {}, "State `redshift`"),
        (PLAIN, points, {"redshift": 4}, "do not state `redshift`"),
        (PLAIN, points, {"columns": {"p1d": 4}}, "two things"),
        (PLAIN, points, {"columns": {"p1d": 5}}, "no column 5"),
        (PLAIN, (z, k, p, sigma * (k < 0.1)), {}, "line 4 has an error of 0"),
        (PLAIN, (z * 0 + 4, k, p, sigma), {}, "k = 0.01 s/km twice"),
    ]:
        with pytest.raises(InputError, match=message):
            load(header, columns, **settings)


@pytest.fixture
def covariance(points):
    """Every pair of points is correlated, across redshifts too."""
    return np.outer(points[3], points[3]) * 0.6 ** np.abs(np.subtract.outer(range(6), range(6)))


@pytest.fixture
def saved(tmp_path):
    def saved(matrix, name="cov.txt"):
        (np.save if name.endswith(".npy") else np.savetxt)(tmp_path / name, matrix)
        return tmp_path / name

    return saved


def test_forms_of_covariance(load, points, covariance, saved):
    i, j = np.indices((6, 6)).reshape(2, -1)
    entries = np.column_stack([i, j, covariance.ravel()])
    for settings in [
        {"covariance": saved(covariance)},
        {"covariance": saved(covariance, "cov.npy")},
        {"covariance": saved(entries[::-1], "entries")},
        {"covariance": saved(entries[i <= j] + [1, 1, 0], "triangle")},
        {"inverse_covariance": saved(np.linalg.inv(covariance), "inverse")},
    ]:
        assert load(PLAIN, points, **settings).covariance == pytest.approx(covariance)
        assert load("z,k,P", points[:3], **settings).covariance == pytest.approx(covariance)


def test_covariance_follows_its_points(load, points, covariance, saved):
    shuffled = [column[SHUFFLE] for column in points]
    alike = covariance[np.ix_(SHUFFLE, SHUFFLE)]
    for header, columns, matrix in [
        (PLAIN, shuffled, alike),
        ("z,k,P", shuffled[:3], alike),
        (PLAIN, shuffled, covariance),
    ]:
        data = load(header, columns, covariance=saved(matrix))
        assert data.covariance == pytest.approx(covariance)


def test_systematic_errors_are_counted_once(load, points, covariance, saved):
    columns = *points, points[3] / 2
    total = covariance + np.diag(columns[-1] ** 2)
    for matrix in (covariance, total):
        data = load("z,k,P,stat,syst", columns, covariance=saved(matrix))
        assert data.covariance == pytest.approx(total)


def test_covariance_is_converted_with_the_power(load, points, covariance, saved):
    z, k, p, _ = points
    matrix = saved(covariance * np.outer(k, k) / np.pi**2)
    data = load("z,k,kP/pi", (z, k, k * p / np.pi), covariance=matrix)
    assert data.covariance == pytest.approx(covariance)


def test_wrong_covariances(load, points, covariance, saved):
    for matrix, message in [
        (covariance[:5, :5], "5 x 5, but the table has 6"),
        (np.triu(covariance), "not symmetric"),
        (np.outer(points[3], points[3]), "not positive definite"),
        (2 * covariance - np.diag(np.diag(covariance)), "not positive definite"),
        (-covariance, "row 1 has -81 on the diagonal"),
        (np.linalg.inv(covariance), "whether it is an inverse"),
        ([[0, 0, 1], [4, 4, 1]], "indices from 0 to 4"),
    ]:
        with pytest.raises(InputError, match=message):
            load(PLAIN, points, covariance=saved(matrix))
    truncated = saved(covariance, "cov.npy")
    truncated.write_bytes(truncated.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"not a whole \.npy"):
        load(PLAIN, points, covariance=truncated)
    data = load(PLAIN, points, covariance=saved(4 * covariance), columns={"errors": []})
    assert data.sigma == pytest.approx(2 * points[3])


@pytest.mark.parametrize(
    ("cuts", "kept"),
    [
        ({"k_range": [0.03, 0.1]}, [1, 2, 4, 5]),
        ({"z_range": [4.6, 6]}, [3, 4, 5]),
        ({"drop_redshifts": 4.6, "k_range": [0, 0.05]}, [0, 1]),
    ],
)
def test_cuts_marginalize_the_points_left_out(load, points, covariance, saved, cuts, kept):
    z, k, p, sigma = points
    inverse = saved(np.linalg.inv(covariance))
    data = load("z,ln k,P,e", (z, np.log(k), p, sigma), inverse_covariance=inverse, **cuts)
    assert data.p1d.tolist() == p[kept].tolist()
    assert data.covariance == pytest.approx(covariance[np.ix_(kept, kept)])


def test_cuts_that_miss(load, points):
    with pytest.raises(InputError, match=r"names z = 5, but mine is at z = 4\.2, 4\.6"):
        load(PLAIN, points, drop_redshifts=[5])
    with pytest.raises(InputError, match="leave no point"):
        load(PLAIN, points, k_range=[1, 10])


def test_mock_errors_noise_and_cuts():
    z, k = np.repeat([5.0, 4.0], 200), np.tile(np.linspace(0.01, 0.2, 200), 2)

    def mock(k_range=None, **settings):
        return mock_data(DataSettings(mock=settings, k_range=k_range), z, k, z / k)

    exact, noisy = mock(relative_error=0.05), mock(relative_error=0.05, noise=True)
    assert exact.is_mock
    assert exact.p1d == pytest.approx(exact.z / exact.k)
    assert noisy.sigma == pytest.approx(0.05 * exact.p1d)
    assert np.std((noisy.p1d - exact.p1d) / noisy.sigma) == pytest.approx(1, abs=0.1)
    cut = mock([0, 0.1], relative_error=0.05, noise=True)
    assert cut.p1d.tolist() == noisy.p1d[noisy.k <= 0.1].tolist()
    assert (mock(relative_error=0.05, noise=True, seed=1).p1d != noisy.p1d).all()


def test_flux_data_must_be_finite_and_of_one_length(points):
    z, k, p, sigma = points
    with pytest.raises(InputError, match="must be finite"):
        FluxData("x", z, k, p * np.nan, np.diag(sigma))
    with pytest.raises(InputError, match="per point"):
        FluxData("x", z, k[1:], p, np.diag(sigma))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("boera", "'boera2019', 'xq100'"),
        ({}, "either a mock"),
        ({"name": "xq100", "mock": {}}, "either a mock"),
        ({"name": "xq100", "covariance": "c"}, "only your own table takes covariance"),
        ({"path": "a", "covariance": "b", "inverse_covariance": "c"}, "not both"),
        ({"path": "a", "k_range": [0.1, 0.01]}, "reversed"),
    ],
)
def test_wrong_settings(given, message):
    with pytest.raises(ValidationError, match=message):
        DataSettings.model_validate(given)


def test_settings_list_their_files_and_survive_saving(cache):
    template = {"name": "patchy", "path": "t", "kind": "ratio", "range": [0, 1]}
    nuisance = {"templates": [template], "noise": {"p1d_km_s": {4.2: 0.1}}}
    own = DataSettings(path="a", covariance="c", nuisance=nuisance)
    assert list(map(str, own.files())) == ["a", "c", "t"]
    assert DataSettings.model_validate("a.csv").files()[0].name == "a.csv"
    published = DataSettings.model_validate("xq100")
    assert [path.parent for path in published.files()] == [cache / "xq100"] * 2
    for settings in (own, published):
        assert DataSettings.model_validate(settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize("names", ["log10 P,err", "P,err [%]", "P,rel_err", "P,Variance"])
def test_stating_a_column_does_not_turn_it_into_power_or_its_error(load, points, names):
    with pytest.raises(InputError, match="not a logarithm, fraction or variance"):
        load(f"z,k,{names}", points, columns={"p1d": 3, "errors": 4})


def test_a_cosmology_that_would_go_unused_is_refused(load, points):
    with pytest.raises(InputError, match="needs no `omega_m`"):
        load(PLAIN, points, omega_m=0.3)
