import bigfile
import numpy as np
import pytest

from darkforest.pipeline.simulation.snapshot import open_snapshot
from darkforest.pipeline.simulation.solver.halos import NO_GROUP, find_groups, group_blocks
from darkforest.pipeline.simulation.solver.model import HaloModel
from darkforest.pipeline.simulation.solver.particles import Particles
from darkforest.pipeline.simulation.solver.run import evolve


def test_a_chain_of_friends_crosses_the_edge_of_the_box():
    position = np.indices((10,) * 3).reshape(3, -1).T + 0.5
    position[:9] = np.linspace(-0.76, 0.76, 9)[:, None] * [1, 0, 0] % 10
    position[9] = 0.76 + 0.21, 0, 0
    ids, ones = np.arange(1000, dtype=np.uint64), np.ones(1000)
    particles = Particles(position, np.ones((1000, 3)), ones, ones.astype(np.int8), ids, ones)
    groups = find_groups(particles, 10.0, HaloModel(0.2, 5, True))
    assert list(groups) == [1] * 9 + [NO_GROUP] * 991
    blocks = group_blocks(particles, groups, 10.0, 0.5)
    assert (blocks["FOFGroups/MassCenterPosition"][0] + 5) % 10 == pytest.approx(5)
    assert blocks["FOFGroups/MassCenterVelocity"][0] == pytest.approx(2)


@pytest.mark.parametrize("sigma_8", [0.01, 0.9])
def test_a_gravity_only_run_writes_a_catalogue_even_if_it_is_empty(make_run, sigma_8):
    genic = {"ProduceGas": 0, "Ngrid": 16, "BoxSize": 50_000, "Sigma8": sigma_8}
    run = make_run(
        genic | {"InputPowerRedshift": 0}, {"OutputList": 1, "TimeMax": 1, "SnapshotWithFOF": 1}
    )
    evolve(run.folder, threads=1)
    with bigfile.File(str(run.output / "PIG_000")) as file:
        lengths = file["FOFGroups/LengthByType"][:][:, 1]
        assert (len(lengths) > 3) == (sigma_8 > 0.5)
        assert file["Header"].attrs["NumFOFGroupsTotal"][0] == len(lengths)
        assert list(file["1/GroupID"][:]) == list(np.repeat(file["FOFGroups/GroupID"][:], lengths))
    assert (lengths >= 32).all()


def test_the_groups_of_mp_gadget_are_recovered(shared):
    output = shared / "mp-gadget" / "cdm" / "output"
    snapshot, kinds = open_snapshot(output / "PART_002"), [0, 1, 4]
    position, velocity, mass, ids, theirs = (
        np.concatenate([snapshot.read(kind, block) for kind in kinds])
        for block in ("Position", "Velocity", "Mass", "ID", "GroupID")
    )
    a, kind = snapshot.header.a, np.repeat(np.int8(kinds), np.take(snapshot.header.counts, kinds))
    particles = Particles(position, a * velocity.astype(float), mass.astype(float), kind, ids, mass)
    groups = find_groups(particles, 2500.0, HaloModel(0.2, 32, True))
    np.testing.assert_array_equal(groups, theirs)
    with bigfile.File(str(output / "PIG_002")) as file:
        for name, values in group_blocks(particles, groups, 2500.0, a).items():
            np.testing.assert_allclose(values, file[name][:], rtol=1e-4, atol=1e-5, err_msg=name)
