from dataclasses import replace

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.voids.learning.conditions import conditions_of
from darkforest.pipeline.voids.learning.evaluation import evaluate
from darkforest.pipeline.voids.learning.inference import infer
from darkforest.pipeline.voids.learning.settings import LearningSettings
from darkforest.pipeline.voids.learning.train import train
from darkforest.pipeline.voids.learning.training_set import training_set
from darkforest.pipeline.voids.settings import FinderSettings, TracerSettings
from darkforest.pipeline.voids.store import read_catalogue

from .suites import NAMES, ORIGIN, drawn, suite, write_sample

VOIDS = (150, 250)
NEW = drawn(1, 5, VOIDS)[0][0]


@pytest.fixture(scope="module")
def model():
    return train(suite(40, 0, VOIDS), LearningSettings(network="histograms"))


def made_with(**changes):
    return {"new": replace(NEW, origin=replace(ORIGIN, **changes))}


def test_further_catalogues_of_the_suite_are_accepted(model):
    catalogues = {str(each): one for each, one in drawn(300, 1, VOIDS)[0].items()}
    assert [each["outside"] for each in infer(model, catalogues).values()] == [None] * 300
    assert infer(model, made_with(tracers=TracerSettings(seed=3))) == infer(model, made_with())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"box_mpc_h": 500.0}, "box_mpc_h is 500.0, not 250.0"),
        ({"n_tracers": 4500}, "n_tracers is 4500, not 5000"),
        ({"redshift": 0.5}, "redshift is 0.5, not 0.0"),
        ({"finder": FinderSettings(merging_threshold=None)}, "merging_threshold is None, not 0.2"),
        ({"tracers": TracerSettings(redshift_space="z")}, "redshift_space is z, not None"),
    ],
)
def test_a_recorded_difference_is_refused_whatever_the_options(model, change, message):
    with pytest.raises(InputError, match=message):
        infer(model, made_with(**change), assume_same=True, extrapolate=True)


def test_the_number_of_tracers_is_free_if_it_varied_in_training(model):
    catalogues, parameters = drawn(2, 0)
    catalogues[1] = replace(catalogues[1], origin=replace(ORIGIN, n_tracers=7000))
    varied = replace(model, conditions=training_set(catalogues, parameters, NAMES).conditions)
    assert infer(varied, made_with(n_tracers=6000)) == infer(model, made_with())


@pytest.mark.parametrize(
    ("prefix", "shifted", "message"),
    [
        ("", 1, "redshift_space is z, not None"),
        ("untrimmed_dencut_", 0, "top_level_only is False, not True"),
        ("trimmed_nodencut_", 0, "central_density_cut is False, not True"),
    ],
)
def test_what_vides_files_show_of_their_settings_must_agree(
    model, tmp_path, caplog, prefix, shifted, message
):
    def origin(run, prefix, shifted):
        write_sample(tmp_path, run, "mine{}")
        folder = tmp_path / f"sample_mine{run}"
        for path in list(folder.glob("*.out")):
            path.rename(folder / f"{prefix}{path.name}")
        (folder / "sample_info.txt").write_text(f"Peculiar velocities included: {shifted}\n")
        return read_catalogue(next(folder.glob("*centers*"))).origin

    usual = origin(0, "", 0)
    of_vide = replace(model, conditions=conditions_of(usual))
    infer(of_vide, {"new": replace(NEW, origin=usual)})
    assert "records its box size, redshift, finder settings, tracer selection" in caplog.text
    with pytest.raises(InputError, match=message):
        infer(of_vide, {"new": replace(NEW, origin=origin(1, prefix, shifted))}, assume_same=True)


def test_unrecorded_settings_must_be_vouched_for(model):
    with pytest.raises(InputError, match=r"records its finder settings\. .*--assume-same"):
        infer(model, made_with(finder=None))
    vouched = infer(model, made_with(finder=None), assume_same=True)
    assert vouched == infer(model, made_with())


@pytest.mark.parametrize(
    ("catalogue", "cause"),
    [
        (replace(NEW, radius=NEW.radius / 0.67), "mean ln radius"),
        (replace(NEW, ellipticity=NEW.ellipticity / 3), "ellipticity"),
        (drawn(1, 5, (1600, 1600))[0][0], "number of voids"),
    ],
)
def test_a_catalogue_far_outside_needs_extrapolate(model, catalogue, cause):
    with pytest.raises(InputError, match=f"new lies far outside .*{cause}"):
        infer(model, {"new": catalogue})
    found = infer(model, {"new": catalogue}, extrapolate=True)["new"]
    assert cause in found["outside"] and np.isfinite(found["parameters"]["shape"]["sigma"])


def test_other_catalogues_of_the_training_simulations_are_no_fair_test(model, caplog):
    evaluate(model, suite(40, 0, VOIDS))
    assert not caplog.text
    catalogues, parameters = drawn(40, 0, VOIDS)
    again = {each: replace(one, radius=one.radius * 1.001) for each, one in catalogues.items()}
    evaluate(model, training_set(again, parameters, NAMES))
    assert "36 test catalogues have the very parameters" in caplog.text


@pytest.mark.parametrize("members", [1, 9])
def test_errors_that_rest_on_a_few_simulations_bring_a_warning(caplog, members):
    train(suite(40, 0), LearningSettings(network="contrast", members=members, epochs=1))
    assert ("calibrated on only" in caplog.text) == (members == 1)


def test_an_impossible_void_is_named(model):
    with pytest.raises(InputError, match=r"number 1\) with density_contrast 0\."):
        infer(model, {"new": replace(NEW, density_contrast=1 / NEW.density_contrast)})
