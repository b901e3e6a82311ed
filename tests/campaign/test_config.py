import json

import pytest
import yaml

from darkforest.pipeline.campaign.config import load_config
from darkforest.pipeline.campaign.keys import plain
from darkforest.pipeline.campaign.presets import preset_text
from darkforest.pipeline.campaign.settings import Config
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.common.provenance import digest

PRESETS = ["smoke", "rehearsal", "paper", "production"]


def load(tmp_path, preset="smoke", *edits):
    text = preset_text(preset, scheduler="local")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (tmp_path / "campaign.yaml").write_bytes(text.encode())
    return load_config(tmp_path / "campaign.yaml")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_writes_out_every_setting(tmp_path, preset):
    config, written = load(tmp_path, preset), yaml.safe_load(preset_text(preset, scheduler="local"))
    assert list(written) == list(type(config).model_fields)
    for section in ("simulation", "spectra", "training", "emulator", "sampler", "propose"):
        assert list(written[section]) == list(type(getattr(config, section)).model_fields)


@pytest.mark.parametrize("preset", [*PRESETS, None])
def test_freezing_the_settings_for_a_job_changes_no_key(tmp_path, preset):
    least = {"inputs": {"alpha": [0, 1]}, "analyses": {"a": {"model": "wdm", "data": {"mock": {}}}}}
    config = load(tmp_path, preset) if preset else Config.model_validate(least)
    frozen = Config.model_validate(json.loads(json.dumps(config.model_dump(mode="json"))))
    assert digest(plain(frozen)) == digest(plain(config))


def test_the_paper_preset_is_the_published_analysis(tmp_path):
    paper, production = load(tmp_path, "paper"), load(tmp_path, "production")
    simulation, priors = paper.simulation, paper.analyses["axion"].priors
    assert (paper.design.runs, simulation.particles, simulation.box_mpc_h) == (50, 512, 10)
    assert simulation.redshifts == (4.95, 4.58, 4.24) and simulation.self_shielding
    assert not paper.fixed_inputs and paper.spectra.sightlines == 32000
    assert (paper.emulator.recipe, paper.propose.rule) == ("paper", "paper")
    assert paper.propose.batches == (5, 5, 5, 2)
    assert (priors["A_s"].mean, priors["T0"].max) == (1.8296e-9, {4.95: 12000})
    assert production.inputs == paper.inputs | {"alpha": (0, 0.105)}
    assert production.design.extra_runs == ({"alpha": 0},)
    assert (production.emulator.recipe, production.propose.rule) == ("default", "default")
    assert production.analyses == paper.analyses and not production.simulation.self_shielding


def test_files_as_people_save_them(tmp_path):
    clean = load(tmp_path, "smoke", ("A_s: 1.8296e-09", "A_s: 2.0e-09"))
    assert load(tmp_path, "smoke", ("A_s: 1.8296e-09", "A_s: 2e-9")) == clean
    path = tmp_path / "campaign.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_config(path) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("particles:", "partcles:", r"unknown key simulation\.partcles\. Did you mean particles"),
        ("  max_rounds", "max_rounds: 1\nx:\n  y", "max_rounds. It belongs in another section"),
        (
            "[0.5, 2.5]",
            "[2.5, 0.5]",
            r"inputs\.heat_amplitude: the range \[2\.5, 0\.5\] is reversed",
        ),
        ("[0.5, 2.5]", "[0.5, .nan]", r"inputs\.heat_amplitude\.1 is 'nan'.*finite"),
        ("[0.5, 2.5]", "hot", r"inputs\.heat_amplitude is 'hot'"),
        ("[0.5, 2.5]", "yes", "heat_amplitude must be a number"),
        ("[7.0, 11.0]", "[7, 30]", r"z_rei = 30 is outside \[4\.5, 16\]"),
        ("time_min: null", "time_min: 2:00:00", "time_min is '2:00:00'"),
        ("genic: {}", "genic: {Nmesh: big}", "must be a whole number"),
        ("n_s:", "ns:", "ns is not an input"),
        ("runs: 15", "runs: 15\n  runs: 16", r"line \d+: the key runs appears twice"),
        ("  runs: 15", "\truns: 15", r"line \d+: .*indent with spaces"),
        ("engine: builtin", "engine: gadget", "simulation.engine is 'gadget': it should be"),
        ("[4.95, 4.58, 4.24]", "[5.4]", r"u0_windows has no window for z = 5\.4"),
        ("sigma: 0.05", "sigma: -1", r"priors\.tau0\.sigma is '-1'"),
        (", sigma: 0.05", "", r"priors\.tau0: a Gaussian needs both"),
        ("    model: ula", "", r"analyses\.axion\.model is incomplete or missing"),
        ("  axion:", "  ../axion:", "names a folder"),
        ("steering: null", "steering: wdm", "'wdm' is not among the analyses"),
        ("{alpha: 0.0}", "{alpha: 0.2}", r"extra_runs: alpha = 0\.2 is not within"),
        ("gadget: {}", "gadget: {BoxSize: 5}", r"simulation\.gadget: BoxSize is set by"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as raised:
        load(tmp_path, "smoke", (old, new))
    assert "campaign.yaml" in str(raised.value) and len(str(raised.value).splitlines()) <= 2


def test_a_site_file_wins_and_each_path_is_relative_to_its_own_file(tmp_path):
    site = tmp_path / "site" / "cluster.yaml"
    site.parent.mkdir()
    site.write_text("account: 0123\ngadget_binary: bin/MP-Gadget\nsimulate: {ranks: 64}\n")
    config = load(
        tmp_path,
        "smoke",
        ("site_file: null", "site_file: site/cluster.yaml"),
        ("time_min: null", "time_min: 90"),
        ("uv_table: null", "uv_table: TREECOOL"),
    )
    scheduler = config.scheduler
    assert (scheduler.account, scheduler.simulate.ranks, scheduler.simulate.time_min) == (
        "0123",
        64,
        90,
    )
    assert scheduler.gadget_binary == str(site.parent / "bin/MP-Gadget")
    assert (scheduler.genic_binary, config.simulation.uv_table) == (
        "MP-GenIC",
        tmp_path / "TREECOOL",
    )


def test_a_mock_that_is_left_behind_by_a_change_of_model_is_named(fresh):
    refusal = fresh.configure(analyses={"axion": {"model": "wdm"}})("run", status=2).stderr
    assert "In the truth of a mock: log10_mass = -21.2" in refusal and "mock: {model" in refusal
