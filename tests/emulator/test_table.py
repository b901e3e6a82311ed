import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.table import read_training_table, write_training_table


@pytest.fixture
def path(table, tmp_path):
    write_training_table(tmp_path / "table.h5", table, {"key": "abc", "software": {"a": "1"}})
    return tmp_path / "table.h5"


def test_a_table_survives_the_disk(table, path):
    found = read_training_table(path)
    for name, value in vars(table).items():
        np.testing.assert_equal(getattr(found, name), value)
    with h5py.File(path) as file:
        assert file.attrs["key"] == "abc"


def test_fixed_length_text_and_single_precision_are_read(table, path):
    with h5py.File(path, "a") as file:
        del file["param_names"], file["p1d"]
        file["param_names"] = np.array(table.param_names, dtype="S")
        file["p1d"] = table.p1d.astype(np.float32)
        file.attrs["k_units"] = np.bytes_("s/km")
    found = read_training_table(path)
    assert (found.param_names, found.k_units) == (table.param_names, "s/km")
    assert found.p1d.dtype == np.float64


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("p1d", (5, 1, 0), np.nan, r"Row 5 \(simulation 1, z = 4.2\) has p1d = nan"),
        ("p1d", (5, 1, 0), 0, "not a positive number"),
        ("params", (2, 0, 4), np.inf, "T0 = inf"),
        ("params", (2, 0, 2), 1.5, "T\\(k\\) needs"),
        ("z", 1, 5.0, "each once"),
        ("k", 0, 0, "positive and rising"),
        ("param_names", 1, "alpha", "repeats a name"),
        ("ranges/A_s", 0, np.nan, "range of A_s"),
    ],
)
def test_a_bad_value_is_named(path, name, index, value, message):
    with h5py.File(path, "a") as file:
        file[name][index] = value
    with pytest.raises(InputError, match=f"table.h5: .*{message}"):
        read_training_table(path)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("sim_id", None, "sim_id"),
        ("sim_id", np.arange(5), "params has shape"),
        ("sim_id", np.full(96, 0.5), "integers"),
        ("k", np.arange(1, 4), "p1d has shape"),
        ("z", 5.0, "z has shape"),
        ("params", "text", "not a training table"),
    ],
)
def test_a_bad_array_is_named(path, name, value, message):
    with h5py.File(path, "a") as file:
        del file[name]
        if value is not None:
            file[name] = value
    with pytest.raises(InputError, match=message):
        read_training_table(path)


def test_missing_truncated_and_later_files_are_refused(path):
    with pytest.raises(InputError, match="no file"):
        read_training_table(path.with_name("absent.h5"))
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="Upgrade"):
        read_training_table(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        read_training_table(path)
