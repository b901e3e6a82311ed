import numpy as np
import pytest

from darkforest.pipeline.inference.data.load import load_data
from darkforest.pipeline.inference.data.settings import DataSettings


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DARKFOREST_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def points():
    """z, k, P and sigma of a small measurement, in order."""
    z, k = np.repeat([4.2, 4.6], 3), np.tile([0.01, 0.03, 0.1], 2)
    p1d = np.array([70.0, 27.0, 2.2, 95.0, 38.0, 3.4])
    return z, k, p1d, np.array([9.0, 3.0, 0.25, 12.0, 4.0, 0.5])


@pytest.fixture
def load(tmp_path):
    """Save columns under a header, and load them with some settings."""

    def load(header, columns, /, *, delimiter=",", footer="", **settings):
        path = tmp_path / "mine.csv"
        rows = (delimiter.join(map(repr, row)) for row in np.column_stack(columns).tolist())
        path.write_text("\n".join([header, *rows, footer]), encoding="utf-8")
        return load_data(DataSettings(path=path, **settings))

    return load
