import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.transfer import transfer
from darkforest.pipeline.common.errors import InputError


def run(line, *more):
    return CliRunner().invoke(transfer, [*line.split(), *more], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ula --log10-mass -19", {"alpha": 5.20867e-3, "gamma": -1.29628, "k_half": 156.9}),
        ("wdm --mass-kev 2", {"alpha": 0.02166, "beta": 2.24}),
        ("wdm --mass-kev 2 --h 0.7 --omega-dm 0.25", {"alpha": 0.0227}),
        ("wdm --mass-kev 0.5 --fit vogel2023 --spin 3/2", {"beta": 2.05}),
        ("scattering --mass-ev 1e9 --log10-sigma -27", {"alpha": 0.0097076, "beta": 1.6673}),
    ],
)
def test_models(line, expected):
    result = json.loads(run(line, "--json"))
    assert {key: result[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    assert f"{result['k_half']:.6g} h/Mpc" in run(line)


def test_fit(tmp_path):
    k = np.geomspace(0.1, 200, 300)
    np.savetxt(tmp_path / "t", np.column_stack([k, k, 1 / (1 + (k / 20) ** 3)]), delimiter=",")
    result = json.loads(run("fit --json --column 3 --quantity power", str(tmp_path / "t")))
    found = [result[key] for key in ("alpha", "beta", "gamma", "k_half")]
    assert found == pytest.approx([0.05, 3, -0.5, 20], rel=1e-3)
    with pytest.raises(InputError, match="raise `max_residual`"):
        run("fit --column 3 --max-residual 1e-12", str(tmp_path / "t"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ula --log10-mass -23", r"outside \[-22, -19\]"),
        ("ula --log10-mass nan", "outside"),
        ("ula --log10-mass -20 --h 67", "--h 67"),
        ("wdm --mass-kev -1", "--mass-kev -1"),
        ("wdm --mass-kev 2 --spin 3/2", "vogel2023"),
        ("scattering --mass-ev 1e4 --log10-sigma -31", r"outside \[-30, -29\]"),
        ("fit absent.txt", "Cannot read"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(InputError, match=message):
        run(line)


def test_help_needs_only_click():
    code = (
        "import sys, darkforest.cli.transfer, darkforest.cli.data;"
        "print({'numpy', 'pydantic', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
