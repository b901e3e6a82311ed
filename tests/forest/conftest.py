import itertools
from pathlib import Path

import bigfile
import numpy as np
import pytest


@pytest.fixture(scope="session")
def real():
    """A small real snapshot."""
    return Path(__file__).parents[1] / "data" / "snapshot"


@pytest.fixture
def altered(real, tmp_path):
    """Copy the real snapshot. Each block is replaced by an array, a function of it, or None."""
    numbers = itertools.count()

    def write(header=(), rows=slice(None), **changes):
        source, path = bigfile.File(str(real)), tmp_path / f"PART_{next(numbers):03d}"
        with bigfile.File(str(path), create=True) as copy:
            for name in set(source.blocks) - {"Header"}:
                values = source[name][:][rows]
                change = changes.get(name.removeprefix("0/"), values)
                if change is not None:
                    values[:] = change(values) if callable(change) else change
                    copy.create_from_array(name, values)
            stored = source["Header"].attrs
            attributes = {name: stored[name] for name in stored} | {
                "CodeVersion": np.array(list("altered"), "S1"),
                "TotNumPart": np.array([len(values), 0, 0, 0, 0, 0]),
            }
            with copy.create("Header") as column:
                for name, value in (attributes | dict(header)).items():
                    column.attrs[name] = value
        return path

    return write
