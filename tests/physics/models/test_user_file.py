import re
from pathlib import Path

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.settings import ModelSettings
from darkforest.pipeline.physics.transfer import half_power_wavenumber

DOCS = (Path(__file__).parents[3] / "docs/models.md").read_text(encoding="utf-8")
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", DOCS, flags=re.DOTALL)


def load(tmp_path, source):
    path = tmp_path / "fuzzy.py"
    path.write_text(source)
    return load_model(ModelSettings.model_validate(str(path)))


def test_the_example_in_the_docs_agrees_with_the_axion_model(tmp_path):
    assert len(EXAMPLE.splitlines()) < 30
    values = {"log10_mass": np.linspace(-22, -19, 7)}
    own, axion = (
        half_power_wavenumber(*model.shape(values, h=0.6686, omega_dm=0.27).T)
        for model in (load(tmp_path, EXAMPLE), load_model(ModelSettings(name="ula")))
    )
    assert own[0] == pytest.approx(4.5 / 0.6686)
    assert own == pytest.approx(axion, rel=0.1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MODEL =", "model =", "defines no model"),
        ("4.5 *", "four *", r"fuzzy.py, line 7: NameError"),
        ("def shape(", "def shape((", r"SyntaxError.*line \d"),
        ("5.5, -2.0", "5.5, 2.0", "signs must be"),
        ('"high"', '"low"', "Correct cdm_like"),
        ('"high"', '"large"', "Correct cdm_like"),
        ("(-22, -19)", "(-19, -22)", "finite .low, high."),
        ('Limit("log10_mass"', 'Limit("mass"', "starts with log10_"),
        ('Parameter("log10_mass"', 'Parameter("T0"', "cannot have a parameter named 'T0'"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, EXAMPLE.replace(old, new))


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        load_model(ModelSettings(name="python", path=tmp_path / "absent.py"))
