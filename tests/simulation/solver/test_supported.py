import subprocess
import sys

import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.simulation.solver.run import evolve
from darkforest.pipeline.simulation.solver.supported import check_supported


@pytest.mark.parametrize(
    ("genic", "gadget", "message"),
    [
        ({}, {"WindOn": 1}, "WindOn = 1. Set it to 0"),
        ({}, {"DensityKernelType": None}, r"DensityKernelType = quintic \(the default\)"),
        ({}, {"QuickLymanAlphaProbability": 0.5}, "QuickLymanAlphaProbability = 0.5"),
        ({}, {"MetalCoolFile": "metals"}, "MetalCoolFile = metals. Remove it"),
        ({}, {"NextYearsPhysics": 1}, "NextYearsPhysics"),
        ({}, {"OmegaLambda": 0.6}, "OmegaLambda = 0.6"),
        ({}, {"HubbleParam": 0.6}, "HubbleParam = 0.6"),
        ({}, {"HeliumHeatAmp": "nan"}, "HeliumHeatAmp is nan"),
        ({}, {"TimeMax": 0.001}, "TimeMax is 0.001"),
        ({"MNue": 0.06}, {}, r"genic\.param.*MNue = 0.06"),
        ({"MWDM_therm": 2}, {}, "MWDM_therm = 2"),
        ({"MakeGlassGas": 1}, {}, "MakeGlassGas = 1"),
        ({"NgridGas": 16}, {}, "NgridGas = 16"),
        ({"OmegaLambda": 0}, {}, r"genic\.param.*OmegaLambda = 0"),
        ({}, {"InitCondFile": "output/ICs"}, "output/ICs, which does not exist"),
        ({"Ngrid": 8.5}, {}, "Ngrid is 8.5, but must be a whole"),
        ({"Seed": 1.5}, {}, "Seed is 1.5, but must be a whole"),
        ({"Sigma8": "inf"}, {}, "Sigma8 is inf"),
        ({"Ngrid": 4}, {}, "Ngrid is 4"),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused_by_name(make_run, genic, gadget, message):
    run = make_run(genic, gadget)
    with pytest.raises(InputError, match=message):
        evolve(run.folder, threads=1)
    assert not run.output.exists()


def test_an_output_outside_the_run_is_reported(make_run, caplog):
    assert make_run({}, {"OutputList": "0.16,0.19,4.6"}).model.outputs == (0.16, 0.19)
    assert caplog.text.count("it is skipped") == 1
    assert "OutputList has 4.6" in caplog.text


def test_gas_settings_matter_only_when_there_is_gas(make_run):
    gadget = {"DensityKernelType": "quintic", "ErrTolForceAcc": 0.01, "WindEfficiency": 3}
    check_supported(*make_run({"ProduceGas": 0}, gadget).params)
    with pytest.raises(InputError, match="DensityKernelType"):
        check_supported(*make_run({}, gadget).params)


def test_the_check_and_the_version_import_no_numpy():
    package = "darkforest.pipeline.simulation.solver"
    code = f"import sys, {package}.supported, {package}.version; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
