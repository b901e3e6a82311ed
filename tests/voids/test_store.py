from dataclasses import replace

import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.voids.catalogue import Origin
from darkforest.pipeline.voids.finder import find_voids
from darkforest.pipeline.voids.settings import FinderSettings, TracerSettings
from darkforest.pipeline.voids.store import read_catalogue, write_catalogue, write_csv, write_vide

from .tracer_sets import clustered

FORMATS = [("voids.h5", write_catalogue), ("voids.csv", write_csv), ("sample_a", write_vide)]


@pytest.fixture(scope="module")
def catalogue():
    found = find_voids(100 * clustered(2000, 0), 100, FinderSettings(merging_threshold=0.3))
    tracers = TracerSettings(subsample=0.5, redshift_space="x")
    return replace(found, origin=replace(found.origin, redshift=0.5, tracers=tracers))


def edit(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


@pytest.mark.parametrize(("name", "write"), FORMATS)
def test_each_format_reads_back_exactly(tmp_path, catalogue, name, write):
    write(tmp_path / name, catalogue)
    read = read_catalogue(tmp_path / name)
    assert len(read) > 5
    assert read.origin == catalogue.origin
    assert {"n_tracers", "parent_id", "central_density"} <= read.details.keys()
    for column, values in read.columns().items():
        assert np.array_equal(values, catalogue.columns()[column])
        assert values.dtype == catalogue.columns()[column].dtype


@pytest.mark.parametrize(("name", "write"), FORMATS)
def test_so_does_a_catalogue_of_no_voids(tmp_path, name, write):
    write(tmp_path / name, find_voids(clustered(100, 0), 1, FinderSettings()))
    assert read_catalogue(tmp_path / name).centre.shape == (0, 3)


def test_hdf5_keeps_members_and_a_stamp(tmp_path, catalogue):
    write_catalogue(path := tmp_path / "voids.h5", catalogue, {"key": "abc"})
    assert read_catalogue(path).members is None
    for name, values in vars(read_catalogue(path, members=True).members).items():
        assert np.array_equal(values, getattr(catalogue.members, name))
    with h5py.File(path, "r+") as file:
        assert file.attrs["key"] == "abc"
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="Upgrade"):
        read_catalogue(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="is damaged"):
        read_catalogue(path)


def test_an_edited_csv_loses_its_record(tmp_path, catalogue):
    write_csv(path := tmp_path / "voids.csv", catalogue)
    edit(path, lambda lines: lines[:4])
    with pytest.raises(InputError, match="has 3 voids, but"):
        read_catalogue(path)
    (tmp_path / "voids.csv.json").unlink()
    assert read_catalogue(path).origin == Origin()


def test_centres_and_shapes_are_joined_by_id(tmp_path, catalogue):
    write_vide(tmp_path / "sample_a", catalogue)
    (tmp_path / "sample_a" / "centers_all_a.out.json").unlink()
    edit(
        shapes := tmp_path / "sample_a" / "shapes_all_a.out", lambda lines: lines[:1] + lines[:0:-1]
    )
    read = read_catalogue(shapes)
    assert np.array_equal(read.ellipticity, catalogue.ellipticity)
    assert read.origin == Origin(100, 2000, partial=read.origin.partial)
    assert read.origin.partial["tracers.redshift_space"] == "z"
    edit(shapes, lambda lines: lines[:-1])
    with pytest.raises(InputError, match="do not list the same void IDs"):
        read_catalogue(tmp_path)


def test_gigantes_as_published(shared):
    (folder,) = (shared / "voids" / "gigantes").glob("sample_*")
    read = read_catalogue(folder)
    assert len(read) == 2414
    assert read.radius.mean() == pytest.approx(35.5, abs=0.05)
    assert read.density_contrast.mean() == pytest.approx(1.265, abs=5e-4)
    assert read.ellipticity.mean() == pytest.approx(0.147, abs=5e-4)
    assert read.origin == Origin(1000, 415495, 0, FinderSettings(), TracerSettings())
    untrimmed = read_catalogue(next(folder.glob("untrimmed_centers_*")))
    assert len(untrimmed) == 3454
    assert untrimmed.origin.finder == FinderSettings(top_level_only=False, max_central_density=None)


def test_our_text_files_are_vides(shared, tmp_path):
    folder = shared / "voids" / "vide-nested"
    write_vide(tmp_path / "b", find_voids(np.load(folder / "positions.npy"), 200, FinderSettings()))

    def both(kind, skip=0):
        name = f"{kind}_all_b.out"
        return (
            np.loadtxt(at / name, skiprows=skip) for at in (tmp_path / "b", folder / "vide_files")
        )

    ours, vides = both("macrocenters")
    assert ours == pytest.approx(vides, abs=1e-3)
    ours, vides = (np.delete(each, 5, axis=1) for each in both("centers"))
    assert ours == pytest.approx(vides, rel=1e-5, abs=0.0051)
    ours, vides = both("voidDesc", skip=2)
    assert ours[:, 1:] == pytest.approx(vides[:, 1:], rel=1e-5, abs=6e-4)
    for own, vide in zip(*both("shapes"), strict=True):
        order = np.argsort(vide[2:5])
        assert own[:5] == pytest.approx([*vide[:2], *vide[2:5][order]], rel=5e-3)
        cosines = (own[5:].reshape(3, 3) * vide[5:].reshape(3, 3)[order]).sum(axis=1)
        assert abs(cosines) == pytest.approx(1, abs=2e-3)
