"""Every reader refuses what is too large or too deep. The large files here are sparse."""

import io
import os
import shutil
import zipfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import bigfile
import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.main import main
from darkforest.pipeline.campaign.config import read_yaml
from darkforest.pipeline.common import limits
from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.common.files import read_json
from darkforest.pipeline.common.tables import read_table
from darkforest.pipeline.emulator import table as training_tables
from darkforest.pipeline.inference.data.covariance import read_covariance
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.simulation.snapshot import open_snapshot
from darkforest.pipeline.voids import array_files
from darkforest.pipeline.voids.settings import SourceSettings

SNAPSHOT = Path(__file__).parent / "data" / "snapshot"
VAST = (10**10, 3)

read_tracers = partial(array_files.open_arrays, stated=SourceSettings())


@pytest.mark.parametrize(
    ("read", "name", "most"),
    [
        (read_yaml, "campaign.yaml", limits.SETTINGS_BYTES),
        (read_params, "gadget.param", limits.SETTINGS_BYTES),
        (read_json, "sim.json", limits.RECORD_BYTES),
        (read_table, "data.csv", limits.TABLE_BYTES),
        (partial(read_covariance, n=3), "covariance.npy", limits.TABLE_BYTES),
        (read_tracers, "tracers.csv", limits.ARRAY_BYTES),
    ],
)
def test_a_file_that_is_too_large_is_not_read(tmp_path, read, name, most):
    (path := tmp_path / name).touch()
    os.truncate(path, most + 1)
    with pytest.raises(InputError, match=f"{name} takes .* at most {most // 10**6:,} MB"):
        read(path)
    path.unlink()


def chained(first, each, count):
    """Anchors, of which each refers to the one before."""
    later = (f"a{n + 1}: &a{n + 1} {each.replace('@', f'*a{n}')}" for n in range(count))
    return "\n".join([f"a0: &a0 {first}", *later])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chained("1", "[@, @, @, @, @, @]", 20), "expands to over 400,000"),
        (chained("{x: 1}", "{<<: [@, @, @, @, @, @]}", 20), "expands to over"),
        ("a: &a [*a]", "expands to over"),
        ("a: " + "[" * 10**6, "nested over 50|nesting depth"),  # libyaml may object first
        ("a: " + "[" * 50 + "]" * 50, "nested over 50"),
        (chained("[1]", "[@]", 49), "nested over 50"),
        ("a: " + "9" * 10**5, "is not YAML"),
    ],
    ids=["aliases", "merges", "cycle", "unclosed", "deep", "deep by aliases", "digits"],
)
def test_yaml_beyond_the_limits(tmp_path, text, message):
    (path := tmp_path / "campaign.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(path)


@pytest.mark.parametrize("text", ["a48: " + "[" * 49 + "1" + "]" * 49, chained("[1]", "[@]", 48)])
def test_yaml_at_the_limit_of_depth(tmp_path, text):
    (path := tmp_path / "campaign.yaml").write_text(text)
    assert str(read_yaml(path)["a48"]) == "[" * 49 + "1" + "]" * 49


@pytest.mark.parametrize("text", ["[" * 10**6, '{"a":' * 10**6, "[1]", "null"], ids=len)
def test_a_record_that_is_too_deep_or_has_no_keys(tmp_path, text):
    (path := tmp_path / "sim.json").write_text(text)
    with pytest.raises(DarkforestError, match=r"sim\.json is damaged"):
        read_json(path)


def test_a_table_with_an_endless_cell_or_a_spreadsheets_every_column(tmp_path):
    (path := tmp_path / "data.csv").write_text("1,2\n3," + "4" * 131_073)
    with pytest.raises(InputError, match="is not a text table"):
        read_table(path)
    path.write_text("".join(row + "," * 16_382 + "\n" for row in ("Title", "1,2", "3,4")))
    assert read_table(path).column(1) == [2, 4]


@pytest.mark.parametrize(
    ("name", "dtype"), [("position", float), ("halos", [(axis, float) for axis in "xyz"])]
)
def test_a_small_hdf5_file_that_declares_vast_tracers(tmp_path, name, dtype):
    with h5py.File(path := tmp_path / "tracers.h5", "w") as file:
        file.create_dataset(name, VAST if dtype is float else VAST[:1], dtype, chunks=True)
        file["loop"] = file["/"]
    with pytest.raises(InputError, match=r"position in .*tracers\.h5 takes 240,000 MB"):
        read_tracers(path)


def test_arrays_that_are_not_used_may_have_any_size(tmp_path):
    with h5py.File(path := tmp_path / "tracers.h5", "w") as file:
        file.create_dataset("field", VAST, float, chunks=True)
        file["position"] = np.ones((5, 3))
    assert read_tracers(path).count == 5


def vast_header():
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": VAST}
    np.lib.format.write_array_header_1_0(header, description)
    return header.getvalue()


@pytest.mark.parametrize("read", [read_tracers, partial(read_covariance, n=3)])
def test_an_npy_file_that_declares_more_than_it_holds(tmp_path, read):
    (path := tmp_path / "array.npy").write_bytes(vast_header() + bytes(800))
    with pytest.raises(InputError, match=r"cut short|not a whole"):
        read(path)


def test_an_npz_file_is_judged_uncompressed(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "tracers.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("position.npy", vast_header())
        archive.infolist()[0].file_size = 24 * VAST[0]
    with pytest.raises(InputError, match=r"position\.npy in .* takes 240,000 MB"):
        read_tracers(path)


def test_a_snapshot_that_declares_endless_pieces_or_particles(tmp_path):
    path = shutil.copytree(SNAPSHOT, tmp_path / "PART", copy_function=shutil.copyfile)
    index = path / "0/Density/header"
    index.write_text(index.read_text().replace("NFILE: 1", f"NFILE: {10**12}"))
    with pytest.raises(InputError, match="Density/header cannot be read"):
        open_snapshot(path).verify()
    with chdir(path), bigfile.File(".")["Header"] as header:
        header.attrs["TotNumPart"] = np.array([2**63, 0, 0, 0, 0, 0], np.uint64)
    with pytest.raises(InputError, match="particles, not 0 to 1e"):
        open_snapshot(path)
    with h5py.File(path := tmp_path / "snap.0.hdf5", "w") as file:
        file.create_group("Header").attrs["NumFilesPerSnapshot"] = 10**12
    with pytest.raises(InputError, match=r"snap\.1\.hdf5 is missing"):
        open_snapshot(path)


def test_running_out_of_memory_gives_a_message(monkeypatch):
    monkeypatch.setattr(training_tables, "read_training_table", lambda path: np.empty(2**59))
    result = CliRunner().invoke(main, ["train", "--table", __file__, "-o", "unwritten.h5"])
    assert result.exit_code == 1 and "Out of memory. Unable to allocate 4.00 EiB" in result.stderr
