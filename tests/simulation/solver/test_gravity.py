import numpy as np
import pytest

from darkforest.pipeline.common.workers import Workers
from darkforest.pipeline.simulation.solver.grid import WHOLE, make_grid, neighbours
from darkforest.pipeline.simulation.solver.mesh import Mesh
from darkforest.pipeline.simulation.solver.model import NEWTON
from darkforest.pipeline.simulation.solver.pairs import pair_acceleration

BOX, SOFTENING = 64.0, 0.05


def acceleration(position, mass):
    grid = make_grid(position, BOX, 18)
    with Workers(1) as workers:
        total = Mesh(BOX, 64, BOX / 18).acceleration(position, mass, workers)
        total[grid.order] += pair_acceleration(
            grid, mass, np.arange(len(mass)), BOX, SOFTENING, workers
        )
    return total


@pytest.mark.parametrize("centre", [(0.1, 63.9, 0.0), (20.5, 31.3, 7.77)])
def test_a_point_mass_pulls_as_newton_says_less_the_background(centre):
    rng = np.random.default_rng(3)
    r = np.geomspace(0.12, 10, 2000)[:, None]
    direction = rng.normal(size=(len(r), 3))
    offset = r * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    position = np.vstack([centre, centre + offset]) % BOX
    found = acceleration(position, np.append(1.0, np.zeros(len(r))))[1:]
    expected = -NEWTON * offset * (1 / r**3 - 4 * np.pi / (3 * BOX**3))
    error = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert error.max() < 0.05
    assert np.sqrt(np.mean(error**2)) < 0.01


def test_forces_sum_to_zero():
    rng = np.random.default_rng(4)
    position, mass = rng.normal(0, 4, (3000, 3)) % BOX, rng.uniform(1, 5, 3000)
    force = mass[:, None] * acceleration(position, mass)
    assert np.abs(force.sum(axis=0)).max() < 1e-5 * np.abs(force).sum()


@pytest.mark.parametrize("cells", [3, 4, 11])
@pytest.mark.parametrize("radius", [0.05, 0.3, 0.49])
def test_neighbours_are_those_of_a_search_over_all_pairs(cells, radius):
    position = np.random.default_rng(5).random((400, 3))
    grid, found = make_grid(position, 1.0, cells), np.empty(401, np.uint32)
    for place in range(0, 400, 7):
        count = neighbours(grid, place, radius * WHOLE, found)
        apart = np.linalg.norm((position - position[grid.order[place]] + 0.5) % 1 - 0.5, axis=1)
        assert sorted(grid.order[found[:count]]) == list(np.flatnonzero(apart < radius))
