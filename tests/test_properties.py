"""What must hold for any input, tried on many seeded random ones."""

import json

import numpy as np
import pytest
import yaml
from scipy.spatial.distance import pdist

from darkforest.pipeline.campaign.config import load_config, read_yaml
from darkforest.pipeline.campaign.designing import initial_design
from darkforest.pipeline.campaign.hypercube import maximin_hypercube
from darkforest.pipeline.campaign.settings import Config
from darkforest.pipeline.common import tables
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.rescaling import fit_rows, rescaling_polynomial
from darkforest.pipeline.forest.mean_flux import PDF_EDGES, Depths, depth_histogram
from darkforest.pipeline.inference.data.load import load_data
from darkforest.pipeline.inference.data.settings import DataSettings
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.curves import Curve
from darkforest.pipeline.physics.models.fit import fit_transfer
from darkforest.pipeline.physics.models.settings import ModelSettings
from darkforest.pipeline.physics.transfer import (
    alpha_for_half_power,
    half_power_wavenumber,
    transfer_function,
)
from darkforest.pipeline.physics.treecool import UVTable, read_treecool
from darkforest.pipeline.simulation.paramfile import output_times, params_text, read_params

from .campaigns import TINY


def seeded(count):
    """A failure's captured output ends with its seed."""
    for seed in range(count):
        print("seed", seed)
        yield np.random.default_rng(seed)


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def test_a_hypercube_is_latin_and_no_worse_than_a_typical_random_one():
    for rng in seeded(25):
        points, dimensions = rng.integers(4, 25), rng.integers(1, 7)
        cube = maximin_hypercube(points, dimensions, rng)
        strata = np.tile((np.arange(points)[:, None] + 0.5) / points, dimensions)
        np.testing.assert_allclose(np.sort(cube, axis=0), strata)
        typical = np.median([pdist(rng.permuted(strata, axis=0)).min() for _ in range(21)])
        assert pdist(cube).min() >= typical - 1e-12


def test_a_design_fills_its_ranges_whatever_the_order_of_its_inputs():
    for rng in seeded(15):
        names = rng.permutation(list(Config.parameters)).tolist()[: rng.integers(2, 8)]
        ends = {n: sorted(rng.uniform(*Config.parameters[n].valid, 2).tolist()) for n in names}
        fixed, runs = names[0], int(rng.integers(4, 12))
        inputs = ends | {fixed: ends[fixed][0]}
        design = {"runs": runs, "seed": int(rng.integers(2**32))}
        rows, again = (
            initial_design(Config.model_validate(TINY | {"inputs": each, "design": design}))
            for each in (inputs, dict(reversed(inputs.items())))
        )
        assert rows == again and {row[fixed] for row in rows} == {inputs[fixed]}
        for name in names[1:]:
            strata, _ = np.histogram([row[name] for row in rows], runs, ends[name])
            assert (strata == 1).all()


def random_shape(rng):
    return 10 ** rng.uniform(-3, -0.5), rng.uniform(1, 10), -(10 ** rng.uniform(-0.5, 1))


def test_a_transfer_function_falls_from_one_and_halves_the_power_where_it_says():
    for rng in seeded(300):
        alpha, beta, gamma = shape = random_shape(rng)
        k_half = half_power_wavenumber(*shape)
        k = k_half * np.append(0, np.geomspace(1e-3, 1e3, 50))
        transfer = transfer_function(k, *shape)
        assert transfer[0] == 1 and (np.diff(transfer) <= 0).all() and transfer[-1] >= 0
        assert transfer_function(k_half, *shape) ** 2 == pytest.approx(0.5)
        assert alpha_for_half_power(k_half, beta, gamma) == pytest.approx(alpha)
        assert (transfer_function(k, 0, beta, gamma) == 1).all()


def test_the_fit_recovers_any_shape_from_unevenly_spaced_points():
    for rng in seeded(60):
        shape = random_shape(rng)
        k_half = half_power_wavenumber(*shape)
        k = k_half * np.exp(np.linspace(-7, 3, 300) + rng.uniform(0, 0.03, 300))
        fit = fit_transfer(Curve(k, transfer_function(k, *shape), "a random shape"))
        fitted = transfer_function(k, fit.alpha, fit.beta, fit.gamma)
        assert np.abs(fitted**2 - transfer_function(k, *shape) ** 2).max() < 1e-3
        assert fit.k_half == pytest.approx(k_half, rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        "ula",
        "wdm",
        {"name": "wdm", "fit": "vogel2023", "spin": "3/2"},
        *({"name": "scattering", "mass_ev": mass} for mass in (1e4, 3e6, 1e9, 1e11)),
    ],
    ids=str,
)
def test_a_models_cut_off_recedes_steadily_towards_its_cdm_like_end(settings):
    model = load_model(ModelSettings.model_validate(settings))
    (parameter,) = model.parameters
    for rng in seeded(20):
        values = np.sort(rng.uniform(*parameter.valid, 30))
        background = {"h": rng.uniform(0.6, 0.8), "omega_dm": rng.uniform(0.2, 0.3)}
        shapes = model.shape({parameter.name: values}, **background)
        rises = np.diff(half_power_wavenumber(*shapes.T)) > 0
        assert (rises == (model.limit.cdm_like == "high")).all()
        np.testing.assert_allclose(
            model.shape({parameter.name: values[7]}, **background)[0], shapes[7]
        )


def test_rescaled_optical_depths_have_the_mean_flux_and_the_pdf_claimed():
    for rng in seeded(40):
        tau = rng.lognormal(rng.uniform(-3, 3), rng.uniform(0.3, 3), (20, 500)).astype(np.float32)
        tau[rng.random(tau.shape) < 0.02] = one_of(rng, 0, 1e-20, 1e12)
        cut, tau_eff = rng.integers(20), rng.uniform(0.1, 3)
        depths = Depths.from_histogram(depth_histogram(tau[:cut]) + depth_histogram(tau[cut:]))
        scale = depths.scale_for(tau_eff)
        flux = np.exp(-scale * tau.astype(float))
        assert flux.mean() == pytest.approx(np.exp(-tau_eff), abs=1e-6)
        assert depths.scale_for(1.01 * tau_eff) > scale
        shares = depths.flux_pdf(scale) * np.diff(PDF_EDGES)
        assert shares == pytest.approx(np.histogram(flux, PDF_EDGES)[0] / flux.size, abs=2e-3)


def test_the_rows_of_each_simulation_reduce_to_their_own_cubic():
    for rng in seeded(30):
        simulations, each = rng.integers(3, 9), rng.integers(8, 14)
        sim = np.repeat(np.arange(simulations), each)
        tau0 = np.tile(np.linspace(-1, 1, each), simulations) + rng.uniform(-0.1, 0.1, len(sim))
        cubics = rng.normal(size=4) + 0.1 * rng.normal(size=(simulations, 4))
        values = np.sum(cubics[sim] * tau0[:, None] ** np.arange(4), axis=1, keepdims=True)
        features = np.c_[rng.normal(size=simulations)[sim], tau0 * 10 ** rng.uniform(-3, 3)]
        order = rng.permutation(len(sim))
        sim, values, centred = sim[order], values[order], features[order] - features.mean(axis=0)
        polynomial = rescaling_polynomial(centred, sim)
        assert polynomial.columns.tolist() == [1]
        terms = polynomial(centred)
        mean, own = fit_rows(terms, polynomial.exponents.sum(axis=1), values, sim, sim)
        assert np.einsum("rt,rtk->rk", terms, mean + own[sim]) == pytest.approx(values, abs=2e-3)


def saved_somehow(rng, names, values):
    """A table in a random one of the layouts that people use."""
    delimiter = one_of(rng, ",", ", ", ";", "\t", " ", "   ", " | ")
    style = one_of(rng, "{!r}", "{:.17e}", "{:+.17E}", '"{!r}"')
    ending = one_of(rng, "", delimiter)
    rows = [delimiter.join(map(style.format, row)) + ending for row in values.tolist()]
    for aside in ("", "# a remark, with 1 number")[: rng.integers(3)]:
        rows.insert(rng.integers(len(rows)) + 1, aside)
    title = one_of(rng, [], ["Table 3: what was measured", ""], ["# made in 2024 by version 1.2"])
    header = one_of(rng, "", "# ") + delimiter.join(names) + ending
    notes = one_of(rng, [], [""], ["", "Note: see the text for the errors."])
    line_end = one_of(rng, "\n", "\r\n", "\r")
    return (one_of(rng, "", "\ufeff") + line_end.join([*title, header, *rows, *notes])).encode()


def test_a_table_reads_back_exactly_in_any_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_END_CHARACTERS", (300,))
    monkeypatch.setattr(tables, "_STRETCH_CHARACTERS", 200)
    path = tmp_path / "table.txt"
    for rng in seeded(150):
        names = tuple(rng.permutation(["z", "k", "P", "sigma", "A_s"])[: rng.integers(2, 6)])
        shape = (rng.integers(1, 25), len(names))
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, shape)
        path.write_bytes(saved_somehow(rng, names, values))
        table = tables.read_table(path)
        assert table.names == names and table.array().tolist() == values.tolist()
        quickly = tables.read_columns(path, lambda table: [1, 0])
        assert quickly.tolist() == values[:, [1, 0]].tolist()


def test_parameter_files_and_uv_tables_read_back(tmp_path):
    path = tmp_path / "file"
    for rng in seeded(40):
        values = {f"Name{n}": rng.normal() * 10.0 ** int(rng.integers(-30, 30)) for n in range(6)}
        text = params_text(values, {"NAME3": True}).replace(" = ", one_of(rng, "=", "\t", " = "))
        path.write_text(text.replace("\n", one_of(rng, "\n", "\r\n", " # 5\n", "% a = b\n\n")))
        assert {n: read_params(path).number(n) for n in values} == values | {"Name3": 1}

        table = UVTable(np.cumsum(rng.uniform(0.1, 1, 9)), 10 ** rng.uniform(-30, -10, (9, 6)))
        path.write_text("\n".join(rng.permutation(table.text().splitlines())))
        np.testing.assert_allclose(read_treecool(path).rates, table.rates, rtol=1e-8)
        np.testing.assert_allclose(read_treecool(path).z, table.z, rtol=1e-7)


def test_yaml_reads_back_in_block_and_flow_styles(tmp_path):
    def tree(rng, depth):
        if depth == 0:
            return one_of(
                rng, None, True, rng.normal() * 1e-9, -17, "0123", "2:00:00", "no", "a: b"
            )
        branches = [tree(rng, rng.integers(depth)) for _ in range(rng.integers(4))]
        shared = branches + branches[:1]  # which is written as an alias
        return one_of(rng, shared, {f"key{n}": each for n, each in enumerate(shared)})

    path = tmp_path / "file.yaml"
    for rng in seeded(80):
        content = {"top": tree(rng, 5)}
        path.write_text(yaml.safe_dump(content, default_flow_style=one_of(rng, True, False, None)))
        assert json.dumps(read_yaml(path)) == json.dumps(content)


def mangled(rng, text):
    """With a few slips of the keyboard or the clipboard."""
    slips = [*"\n\t ,;|:#\"'[]{}()&*!-.0e=\0é", "", "nan", "1e999", "null", "\n- ", "<<: ", "[]"]
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(text) + 1)
        text = text[:start] + one_of(rng, *slips) + text[start + one_of(rng, 0, 1, 1, 4, 30) :]
    return text


MEASUREMENT = "z,k [s/km],P,sigma\n4.2,0.01,70,9\n4.2,0.03,27,3\n4.6,0.01,90,8\n4.6,0.03,35,4\n"
READERS = {
    "settings": (load_config, yaml.safe_dump(TINY, default_flow_style=None)),
    "measurement": (lambda path: load_data(DataSettings(path=path)), MEASUREMENT),
    "treecool": (read_treecool, UVTable(np.arange(4.0), np.ones((4, 6))).text()),
    "parameters": (
        lambda path: output_times(read_params(path)),
        "TimeMax = 0.2  # the end\nOutputList = 0.1,0.15\n",
    ),
}


@pytest.mark.parametrize("kind", READERS)
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, kind):
    (read, text), path, refusals = READERS[kind], tmp_path / "mangled.txt", []
    path.write_text(text)
    read(path)
    for rng in seeded(300):
        path.write_text(mangled(rng, text), encoding="utf-8")
        try:
            read(path)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 75
    assert [each for each in refusals if "mangled" not in each or each.count("\n") > 1] == []
