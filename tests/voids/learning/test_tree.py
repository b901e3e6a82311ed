from dataclasses import replace

import h5py
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.voids.learning import tree
from darkforest.pipeline.voids.learning.training_set import (
    read_training_set,
    training_set,
    write_training_set,
)
from darkforest.pipeline.voids.learning.tree import read_tree
from darkforest.pipeline.voids.store import write_catalogue

from .suites import NAMES, ORIGIN, drawn, suite, write_sample, write_tree


def test_catalogues_meet_their_rows_by_number_and_gaps_are_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "_CATALOGUES_PER_PROCESS", 2)
    monkeypatch.setattr(tree, "available_cores", lambda: 2)
    folder, table = write_tree(tmp_path, [0, 2, 3, 11], rows=13)
    write_sample(tmp_path / "elsewhere" / "deeper", 10)
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    next(folder.glob("*_3_*/shapes*")).unlink()
    training, missing = read_tree(folder, table)
    assert training.sim_id.tolist() == [0, 2, 10, 11]
    assert training.param_names == ("Omega_m", "sigma_8")
    assert [each[0, 0] for each in training.catalogues] == [10, 12, 20, 21]
    assert training.params[:, 0] == pytest.approx([0.1, 0.12, 0.2, 0.21])
    assert list(missing) == [1, 3, 4, 5, 6, 7, 8, 9, 12]
    assert [each for each, fault in missing.items() if "shapes_all" in fault] == [3]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:1] + lines[2:], "Omega_m 0.1, but .* gives simulation 0 0.11"),
        (lambda lines: lines[:3], "simulation 2, which .* lacks"),
        (lambda lines: [*lines[:2], f"# {lines[2]}", *lines[3:]], "line 3 interrupts"),
        (lambda lines: ["a b", f"# {lines[1]}", *lines[2:]], "line 2 interrupts"),
        (lambda lines: [lines[0], "- m", *lines[2:]], "Omega_m 0.1, but .* simulation 0 0.11"),
        (lambda lines: lines[1:], "needs a header"),
        (lambda lines: ["box a", "2 0.1", "0 0.2", "1 0.3"], "box seems to number the simulations"),
        (lambda lines: ["id a", "0 1", "1 2", "1 3"], "line 4: simulation 1 is repeated"),
    ],
)
def test_a_table_that_could_misalign_is_refused(tmp_path, edit, message):
    folder, table = write_tree(tmp_path, [0, 1, 2], rows=6)
    table.write_text("\n".join(edit(table.read_text().splitlines())))
    with pytest.raises(InputError, match=message):
        read_tree(folder, table)


def test_units_are_no_part_of_a_name(tmp_path):
    (table := tmp_path / "params.csv").write_text("scale,h\nm,-\n0.5,0.7\n0.6,0.8\n")
    assert tree.read_parameters(table)[0] == ["scale", "h"]


@pytest.mark.parametrize(("header", "warned"), [("Omega_m sigma_8", False), ("a b", True)])
def test_catalogues_that_may_count_from_one_bring_a_warning(tmp_path, caplog, header, warned):
    folder, table = write_tree(tmp_path, [1, 2], rows=6)
    table.write_text(table.read_text().replace("Omega_m sigma_8", header))
    read_tree(folder, table)
    assert ("start at 1" in caplog.text) == warned


@pytest.mark.parametrize("other", ["Quijote_HR_{}_ss1.0_z0.00_d00", "Quijote_{}_ss1.0_z0.50_d00"])
def test_two_sets_in_one_tree_must_be_told_apart(tmp_path, other):
    folder, table = write_tree(tmp_path, [0, 1], rows=4)
    for run in (2, 3):
        write_sample(folder, run, other)
    with pytest.raises(InputError, match="different sets"):
        read_tree(folder, table)
    training, _ = read_tree(folder, table, pattern=f"centers_all_{other.format('*')}.out")
    assert training.sim_id.tolist() == [2, 3]


def test_two_catalogues_of_one_simulation_are_refused(tmp_path):
    folder, table = write_tree(tmp_path, [0, 1], rows=2)
    write_sample(folder / "fiducial", 1)
    with pytest.raises(InputError, match="both of simulation 1"):
        read_tree(folder, table)


def test_our_own_catalogues_are_numbered_by_folder_and_a_table_by_its_ids(tmp_path):
    catalogues, _ = drawn(3, 0)
    for each, catalogue in catalogues.items():
        write_catalogue(tmp_path / f"{each + 7:04}" / "voids.h5", catalogue)
    (tmp_path / "design.csv").write_text("id,h,w,note\n9,.9,-1,a\n7,.7,-1,b\n8,.8,-1,c\n")
    training, missing = read_tree(tmp_path, tmp_path / "design.csv", pattern="voids.h5")
    assert (training.param_names, training.params.tolist()) == (("h",), [[0.7], [0.8], [0.9]])
    np.testing.assert_allclose(training.catalogues[2][:, 0], catalogues[2].radius, rtol=1e-6)
    assert not missing


def test_the_published_catalogue_meets_its_cosmology(shared):
    folder = shared / "voids" / "gigantes"
    training, missing = read_tree(folder, folder / "latin_hypercube_params.txt")
    assert training.param_names == ("Omega_m", "Omega_b", "h", "n_s", "sigma_8")
    assert training.params[0] == pytest.approx([0.3223, 0.04625, 0.7015, 0.9607, 0.8311])
    assert training.voids.mean(axis=0) == pytest.approx([35.5, 0.147, 1.265], rel=4e-3)
    assert (training.sim_id.tolist(), len(missing)) == ([663], 1999)


def test_copies_and_unlike_catalogues_are_refused():
    catalogues, parameters = drawn(3, 0)
    with pytest.raises(InputError, match="Simulations 0 and 2 have the very same voids"):
        training_set(catalogues | {2: catalogues[0]}, parameters, NAMES)
    larger = replace(catalogues[2], origin=replace(ORIGIN, box_mpc_h=300))
    with pytest.raises(InputError, match=r"simulation 2 .* box_mpc_h is 300\.0, not 250"):
        training_set(catalogues | {2: larger}, parameters, NAMES)


def test_the_file_keeps_everything_and_is_checked(tmp_path):
    training, path = suite(4, 0, (5, 50)), tmp_path / "set.h5"
    write_training_set(path, training)
    again = read_training_set(path)
    assert again.key == training.key != suite(4, 1).key
    np.testing.assert_array_equal(again.voids, training.voids)
    with h5py.File(path, "r+") as file:
        file["training_set/n_voids"][0] += 1
    with pytest.raises(InputError, match="lengths of its arrays"):
        read_training_set(path)
    write_training_set(path, training, {"format_version": 99})
    with pytest.raises(InputError, match="format version 99"):
        read_training_set(path)
