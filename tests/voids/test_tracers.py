import struct
from pathlib import Path

import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.simulation.snapshot_files import creating_bigfile
from darkforest.pipeline.voids import simulation_files
from darkforest.pipeline.voids.settings import SourceSettings, TracerSettings
from darkforest.pipeline.voids.tracers import read_tracers

BOX, COUNT = 100, 60
_random = np.random.default_rng(2)
POSITION = _random.integers(800, size=(COUNT, 3)) / 8
VELOCITY = _random.integers(-900, 900, (COUNT, 3)).astype(float)
MASS = 1e12 * _random.permutation(np.arange(1.0, COUNT + 1))
EVERYTHING = np.column_stack([MASS, POSITION, VELOCITY])
NAMES = ["mass", "x", "y", "z", "vx", "vy", "vz"]
RECORDS = np.rec.fromarrays(EVERYTHING.T, names=NAMES)
NUMBERED = {"mass": "1", "position": "2,3,4", "velocity": "5,6,7"}

#: At z = 1 and Omega_m = 0.3, E = sqrt(0.3 x 8 + 0.7).
SHIFTED = (POSITION + VELOCITY * [0, 2 / (100 * 3.1**0.5), 0]) % BOX
BACKGROUND = {"redshift": 1, "omega_m": 0.3}
HEADER = {"Time": 0.5, "BoxSize": 1e3 * BOX, "Omega0": 0.3, "OmegaBaryon": 0.05, "HubbleParam": 0.7}
HEADER["MassTable"] = [0, 1.0, 0, 0, 0, 0]


def read(path, box=BOX, **options):
    stated = {name: options.pop(name) for name in SourceSettings.model_fields if name in options}
    return read_tracers(Path(path), TracerSettings(**options), box, SourceSettings(**stated))


def hdf5(path, datasets, header=None):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        if header:
            file.create_group("Header").attrs.update(header)


def bigfile(path, header, blocks):
    with creating_bigfile(path, HEADER | header) as file:
        for name, values in blocks.items():
            file.create_from_array(name, np.ascontiguousarray(values))


def pig(path, peculiar=1):
    header = {"NumFOFGroupsTotal": COUNT, "NumPartInGroupTotal": [0, 999, 0, 0, 0, 0]}
    blocks = {
        "FOFGroups/MassCenterPosition": 1e3 * POSITION,
        "FOFGroups/MassCenterVelocity": VELOCITY * (1 if peculiar else 0.5),
        "FOFGroups/Mass": np.float32(MASS / 1e10),
    }
    bigfile(path, header | {"UsePeculiarVelocity": peculiar}, blocks)


def quijote(path):
    path.mkdir()
    pieces = np.split(np.arange(COUNT), [25, 25])
    for number, rows in enumerate(pieces):
        blocks = [np.ones((2, len(rows))), MASS[rows] / 1e10, 1e3 * POSITION[rows]]
        blocks += [VELOCITY[rows] / 2, np.ones((12, len(rows)))]
        header = struct.pack("<iiiQI", len(rows), COUNT, 20 * len(rows), 20 * COUNT, len(pieces))
        body = b"".join(np.float32(block).tobytes() for block in blocks)
        (path / f"group_tab_002.{number}").write_bytes(header + body)


def text(header, values=EVERYTHING, delimiter=" "):
    return lambda path: np.savetxt(path, values, header=header, delimiter=delimiter, comments="")


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("a.npy", lambda path: np.save(path, EVERYTHING), NUMBERED | BACKGROUND),
        ("a.npy", lambda path: np.save(path, RECORDS), BACKGROUND),
        ("a.npz", lambda path: np.savez(path, pos=POSITION, vel=VELOCITY, mass=MASS), BACKGROUND),
        ("a.txt", text(""), NUMBERED | BACKGROUND),
        ("a.txt", text("#Mass(0) X(1) Y(2) Z(3) VX(4) VY(5) VZ(6)"), BACKGROUND),
        (
            "a.csv",
            text("M,x_mpc_h,y_mpc_h,z_mpc_h,vx,vy,vz", delimiter=","),
            {"mass": "m", **BACKGROUND},
        ),
        ("a.h5", lambda path: hdf5(path, {"halos": RECORDS}), BACKGROUND),
        (
            "a.hdf5",
            lambda path: hdf5(
                path, {"g/P": 1e3 * POSITION, "g/Velocity": VELOCITY, "g/Mass": MASS}
            ),
            {"position": "/g/P", "units": "kpc/h", **BACKGROUND},
        ),
        ("PIG_001", pig, {"box": None}),
        ("PIG_001", lambda path: pig(path, peculiar=0), BACKGROUND),
        ("groups_002", quijote, {"omega_m": 0.3}),
    ],
)
def test_every_kind_of_halo_file_gives_the_same_tracers(tmp_path, name, write, options):
    write(tmp_path / name)
    assert read(tmp_path / name, **options).positions == pytest.approx(POSITION)
    chosen = read(tmp_path / name, min_mass_msun_h=2.05e13, redshift_space="y", **options)
    assert np.array_equal(chosen.rows, np.flatnonzero(MASS > 2.05e13))
    assert chosen.positions == pytest.approx(SHIFTED[chosen.rows])
    assert (chosen.box, chosen.redshift, chosen.settings.kind) == (BOX, 1, "halos")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda path: np.save(path, POSITION.astype(">f4"))),
        ("a.npy", lambda path: np.save(path, POSITION.T)),
        ("a.npy", lambda path: np.save(path, np.where(POSITION > 50, POSITION - BOX, POSITION))),
        ("a.npz", lambda path: np.savez(path, POSITION)),
        ("a.h5", lambda path: hdf5(path, {"galaxies": POSITION})),
        ("a.dat", text("", POSITION)),
        ("a.csv", text("Z;Y;X", POSITION[:, ::-1], ";")),
    ],
)
def test_positions_alone_need_no_options(tmp_path, name, write):
    write(tmp_path / name)
    assert np.array_equal(read(tmp_path / name).positions, POSITION)


@pytest.mark.parametrize("name", ["PART_001", "snap.hdf5"])
def test_a_snapshot_is_subsampled_as_it_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(simulation_files, "_ROWS_AT_ONCE", 7)
    path, counts = tmp_path / name, [0, COUNT, 0, 0, 0, 0]
    if path.suffix:
        blocks = {
            "PartType1/Coordinates": 1e3 * POSITION,
            "PartType1/Velocities": VELOCITY * 2**0.5,
        }
        hdf5(path, blocks, HEADER | {"NumPart_Total": counts})
    else:
        bigfile(
            path, {"TotNumPart": counts}, {"1/Position": 1e3 * POSITION, "1/Velocity": VELOCITY / 2}
        )
    third = read(path, None, subsample=1 / 3, seed=5, redshift_space="y")
    assert len(set(third.rows)) == 20
    assert third.positions == pytest.approx(SHIFTED[third.rows])
    assert third.settings.kind == "particles"
    assert np.array_equal(third.rows, read(path, subsample=1 / 3, seed=5).rows)
    assert not np.array_equal(third.rows, read(path, subsample=1 / 3, seed=6).rows)
    with pytest.raises(InputError, match="a mass cut is for halos"):
        read(path, min_mass_msun_h=1e12)
    with pytest.raises(InputError, match="holds particles, not halos"):
        read(path, kind="halos")


def test_mp_gadgets_own_halos_shift_by_its_own_factor(shared):
    import bigfile

    path = shared / "mp-gadget" / "cdm" / "output" / "PIG_002"
    with bigfile.File(str(path)) as file:
        position, velocity = (file[f"FOFGroups/MassCenter{n}"][:] for n in ("Position", "Velocity"))
        shifted = position + velocity * file["Header"].attrs["RSDFactor"] * [0, 0, 1]
    tracers = read(path, None, redshift_space="z")
    assert (tracers.box, tracers.redshift) == (2.5, 4.2)
    assert tracers.positions == pytest.approx(shifted / 1e3 % 2.5, abs=1e-3)


def plain(path):
    np.save(path, POSITION)


def cut_short(write, part):
    def damaged(path):
        write(path)
        (path / part).write_bytes((path / part).read_bytes()[:-8])

    return damaged


@pytest.mark.parametrize(
    ("name", "write", "options", "message"),
    [
        ("a.npy", lambda path: None, {}, "does not exist"),
        ("a.npy", plain, {"box": None}, "Give --box"),
        ("a.npy", plain, {"box": 90}, "but the box is 90"),
        ("a.npy", plain, {"box": 1000}, "runs only from"),
        ("a.npy", plain, {"min_mass_msun_h": 1e12}, "which part of .* is the mass"),
        ("a.npy", plain, {"subsample": 1e-3}, "leaves none of the 60"),
        ("a.npy", plain, {"redshift_space": "z", "redshift": 1}, "--omega-m"),
        ("a.npy", plain, {"position": "1,2"}, "has 2 columns, but needs 3"),
        ("a.npy", plain, {"position": "2,3,4"}, "no '4', only 3 unnamed columns"),
        ("a.npy", cut_short(plain, ""), {}, "cut short"),
        ("a.npy", lambda path: np.save(path, EVERYTHING), {}, "it has 7 unnamed columns"),
        ("a.npy", lambda path: np.save(path, POSITION.ravel()), {}, r"shape \(180,\)"),
        ("a.npy", lambda path: np.save(path, POSITION.astype(object)), {}, "array of numbers"),
        ("a.npy", lambda path: np.save(path, POSITION[:0]), {}, "no tracers"),
        ("a.npy", lambda path: np.save(path, [[1, 2, 3], [1, np.nan, 3]]), {}, "tracer 1 .* nan"),
        ("a.txt", text("x[kpc/h] y[kpc/h] z[kpc/h]", POSITION), {}, "--units kpc/h"),
        ("a.txt", text("ra dec z", POSITION), {}, "it has ra, dec, z"),
        (
            "a.h5",
            lambda path: hdf5(path, {"a/pos": POSITION, "b/pos": POSITION}),
            {},
            "a/pos, b/pos",
        ),
        ("a.h5", Path.touch, {}, "cannot be read as HDF5"),
        ("output", Path.mkdir, {}, "not a folder of tracers"),
        ("PIG_001", pig, {"box": 1e5}, "--box is 100000, but .* records 100"),
        ("PIG_001", pig, {"units": "kpc/h"}, "Leave --units out"),
        ("PIG_001", pig, {"min_mass_msun_h": 1e15}, r"the heaviest has 6e\+13"),
        ("PIG_001", cut_short(pig, "FOFGroups/MassCenterPosition/000000"), {}, "truncated"),
        ("groups_002", cut_short(quijote, "group_tab_002.2"), {}, "002.2 is cut short"),
    ],
)
def test_mistakes_are_named(tmp_path, name, write, options, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, **options)


def test_a_box_slightly_too_large_is_noticed_among_many_tracers(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((30000, 3)) * [100, 100, 99])
    with pytest.raises(InputError, match="z runs only from"):
        read(tmp_path / "a.npy")
