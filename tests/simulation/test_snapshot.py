import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import bigfile
import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.simulation.snapshot import (
    CRITICAL_DENSITY,
    find_snapshots,
    open_snapshot,
    whole_snapshots,
)

REAL = Path(__file__).parents[1] / "data" / "snapshot"
FILE = bigfile.File(str(REAL))
BLOCKS = {name[2:]: FILE[name][:] for name in FILE.blocks if name != "Header"}
COUNT = len(BLOCKS["Mass"])
A = 1 / 5.2

# Mpc/h, solar masses/h and 100 km/s: the size of each block's unit over that of the default.
UNITS = {
    "UnitLength_in_cm": 3.085678e24,
    "UnitMass_in_g": 1.989e33,
    "UnitVelocity_in_cm_per_s": 1e7,
}
SIZES = {"Position": 1e3, "SmoothingLength": 1e3, "Mass": 1e-10, "Density": 1e-19}
SIZES |= {"Velocity": 100, "InternalEnergy": 1e4}
GADGET = {"Position": "Coordinates", "Velocity": "Velocities", "Mass": "Masses"}
GADGET |= {"NeutralHydrogenFraction": "NeutralHydrogenAbundance"}


def copy(path, **header):
    shutil.copytree(REAL, path, copy_function=shutil.copyfile)
    with chdir(path), bigfile.File(".")["Header"] as column:
        for name, value in header.items():
            column.attrs[name] = value
    return path


def write_hdf5(folder, cuts=(), *, units_in="Header"):
    """As Gadget-2 does: no baryon density, no kernel, and velocities over sqrt(a)."""
    folder.mkdir(exist_ok=True)
    stored, parts = FILE["Header"].attrs, np.split(np.arange(COUNT), cuts)
    for number, rows in enumerate(parts):
        with h5py.File(folder / f"snap_005{f'.{number}' if cuts else ''}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(
                {name: stored[name][0] for name in ("Time", "Omega0", "HubbleParam")},
                BoxSize=1.5,
                NumFilesPerSnapshot=len(parts),
                NumPart_Total=np.array([COUNT, 0, 0, 0, 0, 0], np.uint32),
                MassTable=stored["MassTable"] * 1e10,
            )
            file.require_group(units_in).attrs.update(UNITS)
            for name, values in BLOCKS.items() if len(rows) else ():
                size = SIZES.get(name, 1) * (A**0.5 if name == "Velocity" else 1)
                file[f"PartType0/{GADGET.get(name, name)}"] = values[rows] / size
    return folder


def assert_reads_the_real_gas(path):
    snapshot = open_snapshot(path)
    snapshot.verify()
    assert snapshot.header.box_kpc_h == pytest.approx(1500)
    assert snapshot.header.z == pytest.approx(4.2)
    for name, values in BLOCKS.items():
        for start, stop in [(0, None), (990, 3100), (1500, 1501), (7, 7), (4000, 10**6)]:
            np.testing.assert_allclose(
                snapshot.read(0, name, start, stop), values[start:stop], 1e-6
            )


def test_a_real_snapshot():
    assert_reads_the_real_gas(REAL)
    header = open_snapshot(REAL).header
    assert (header.kernel, header.counts) == ("cubic", (COUNT, 0, 0, 0, 0, 0))
    assert header.code_version.startswith("5.0.1")
    mean_density = 16**3 * header.masses[0] / 1500**3
    assert mean_density == pytest.approx(header.cosmology.omega_b * CRITICAL_DENSITY, rel=1e-3)


def test_bigfile_in_many_files_other_units_and_a_times_velocity(tmp_path):
    path = copy(tmp_path / "PART", UsePeculiarVelocity=0, BoxSize=1.5, **UNITS)
    for name, values in BLOCKS.items():
        size = SIZES.get(name, 1) / (A if name == "Velocity" else 1)
        bigfile.File(str(path)).create_from_array(f"0/{name}", values / size, Nfile=13)
    assert_reads_the_real_gas(path)


@pytest.mark.parametrize("units_in", ["Header", "Parameters"])
@pytest.mark.parametrize(
    ("cuts", "name"),
    [((), "snap_005.hdf5"), ((), "snap_005"), ((), "")]
    + [
        ((1000, 1000, 3000), name)
        for name in ("snap_005.0.hdf5", "snap_005.3.hdf5", "snap_005", "")
    ],
)
def test_hdf5_by_any_of_its_names(tmp_path, cuts, name, units_in):
    path = write_hdf5(tmp_path / "snapdir", cuts, units_in=units_in) / name
    assert_reads_the_real_gas(path)
    assert open_snapshot(path).header.kernel is None


@pytest.mark.parametrize("engine", ["native", "fake_spectra"])
def test_hdf5_gives_the_same_spectra(tmp_path, engine):
    settings = SpectraSettings(sightlines=30, modes=6, engine=engine)
    paths = (write_hdf5(tmp_path, (1000, 3000)), REAL)
    pieces, plain = (measure_snapshot(path, settings, tau0=[1], threads=2) for path in paths)
    assert pieces.p1d == pytest.approx(plain.p1d, rel=1e-4)
    assert pieces.gamma_igm == pytest.approx(plain.gamma_igm, abs=1e-3)


def test_the_copy_for_fake_spectra_takes_any_paths(tmp_path, monkeypatch):
    settings = SpectraSettings(sightlines=30, modes=6, engine="fake_spectra")
    plain = measure_snapshot(REAL, settings, tau0=[1])
    copy(tmp_path / "my runs" / "PART", UnitMass_in_g=1.989e43 * (1 + 1e-9))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my runs"))
    monkeypatch.chdir(tmp_path)
    copied = measure_snapshot(Path("my runs/PART"), settings, tau0=[1])
    assert copied.p1d == pytest.approx(plain.p1d, rel=1e-4)


def test_optical_depths_never_replace_their_snapshot(tmp_path):
    path = write_hdf5(tmp_path) / "snap_005.hdf5"
    with pytest.raises(InputError, match="would replace the snapshot"):
        measure_snapshot(path, SpectraSettings(sightlines=5), save_tau=path)


def test_hdf5_that_does_not_fit_together(tmp_path):
    piece = write_hdf5(tmp_path, (1000,)) / "snap_005.1.hdf5"
    with h5py.File(tmp_path / "snap_005.0.hdf5", "r+") as file:
        del file["PartType0/Coordinates"]
        file["PartType0/Coordinates"] = np.zeros((1000, 2))
    with pytest.raises(InputError, match=r"0/Position have shape \(2,\)"):
        open_snapshot(tmp_path).read(0, "Position", 0, 10)
    with h5py.File(piece, "r+") as file:
        file["Header"].attrs["Time"] = 0.3
    with pytest.raises(InputError, match=r"snap_005\.1\.hdf5 is of another Time"):
        open_snapshot(tmp_path)
    with pytest.raises(InputError, match="is not a snapshot"):
        open_snapshot(Path(__file__))


def test_the_baryon_density_is_what_dark_matter_leaves(tmp_path):
    with h5py.File(write_hdf5(tmp_path) / "snap_005.hdf5", "r+") as file:
        file["Header"].attrs["NumPart_Total"] = [COUNT, 16**3, 0, 0, 0, 0]
    omega_b = open_snapshot(tmp_path).header.cosmology.omega_b
    assert omega_b == pytest.approx(open_snapshot(REAL).header.cosmology.omega_b, rel=2e-3)


def test_mass_comes_from_the_header_when_it_has_no_block(tmp_path):
    shutil.rmtree(copy(tmp_path / "PART") / "0" / "Mass")
    assert open_snapshot(tmp_path / "PART").read(0, "Mass") == pytest.approx(BLOCKS["Mass"])


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: os.truncate(path / "0/Density/000000", 100), "Density/000000 has 100 of"),
        (lambda path: (path / "0/Mass/000000").unlink(), "Mass/000000 has 0 of"),
        (lambda path: os.truncate(path / "0/Density/header", 22), "Density/header cannot be read"),
        (lambda path: shutil.rmtree(path / "0/Velocity"), "no block 0/Velocity"),
        (lambda path: os.truncate(path / "Header/attr-v2", 0), "has no Time"),
        (lambda path: os.truncate(path / "Header/header", 0), "Header cannot be read"),
        (lambda path: shutil.rmtree(path / "Header"), "is not a snapshot"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_damage_to_bigfile_is_named(tmp_path, harm, message):
    harm(copy(tmp_path / "PART"))
    with pytest.raises(InputError, match=message):
        open_snapshot(tmp_path / "PART").verify()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"TotNumPart": np.array([COUNT + 1, 0, 0, 0, 0, 0])}, f"{COUNT} of {COUNT + 1} particles"),
        ({"TotNumPart": np.array([COUNT, 5, 0, 0, 0, 0])}, "no block 1/Position"),
        ({"BoxSize": np.nan}, "BoxSize in its header is nan"),
    ],
)
def test_headers_that_do_not_fit(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        open_snapshot(copy(tmp_path / "PART", **header)).verify()


def test_a_file_cut_short_while_open(tmp_path):
    snapshot = open_snapshot(copy(tmp_path / "PART"))
    snapshot.verify()
    os.truncate(tmp_path / "PART/0/Density/000000", 100)
    with pytest.raises(InputError, match="ends early"):
        snapshot.read(0, "Density")


def test_damage_to_hdf5_is_named(tmp_path):
    piece = write_hdf5(tmp_path, (1000,)) / "snap_005.1.hdf5"
    os.truncate(piece, 20000)
    with pytest.raises(InputError, match=r"snap_005\.1\.hdf5 does not open"):
        open_snapshot(tmp_path)
    piece.unlink()
    with pytest.raises(InputError, match=r"snap_005\.1\.hdf5 is missing"):
        open_snapshot(tmp_path)


def test_snapshots_are_chosen_by_time_and_wholeness(tmp_path):
    redshifts = [7.5, 5.0, 5.0, 5.0, 4.6, 4.2, 6.0]
    paths = [copy(tmp_path / f"PART_{n:03d}", Time=1 / (1 + z)) for n, z in enumerate(redshifts)]
    listing = [f"{n:03d} {1 / (1 + z):g}\n" for n, z in enumerate(redshifts)]
    (tmp_path / "Snapshots.txt").write_text("".join(listing) + "00")
    os.truncate(paths[3] / "0/Density/000000", 8)
    os.truncate(paths[4] / "0/Density/000000", 8)
    os.truncate(paths[5] / "Header/attr-v2", 0)
    found = find_snapshots(tmp_path, [5.0, 4.6, 4.2, 4.95])
    assert found == {5.0: paths[2], 4.6: paths[4], 4.2: paths[5]}
    assert [each.path for each in whole_snapshots(tmp_path)] == [paths[n] for n in (0, 6, 1, 2)]
    (tmp_path / "Snapshots.txt").write_text("".join(listing[:2]))
    assert [each.path for each in whole_snapshots(tmp_path)] == paths[:2]
    assert find_snapshots(tmp_path / "absent", [5.0]) == {}


def test_a_restarted_run(shared):
    output = shared / "mp-gadget" / "restarted" / "output"
    found = find_snapshots(output, [5.0, 4.6, 4.2])
    assert [path.name for path in found.values()] == ["PART_001", "PART_002", "PART_003"]
    assert [round(each.header.z, 1) for each in whole_snapshots(output)] == [7.5, 5.0, 4.6, 4.2]


def test_initial_conditions(shared):
    initial = open_snapshot(shared / "mp-gadget" / "cdm" / "output" / "IC")
    initial.verify()
    assert (initial.header.z, initial.header.counts[:2]) == (99, (32**3, 32**3))
    assert initial.read(1, "Position").shape == (32**3, 3)
